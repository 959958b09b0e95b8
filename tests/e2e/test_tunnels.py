"""Raw TCP out of the sandbox and into it, and company proxies."""
import asyncio
import base64
import socket

import pytest

LOGIN = "Basic " + base64.b64encode(b"me:p@ss").decode()

# Sends its input, closes its half, and prints what comes back.
TALK = """python3 -c 'import socket, sys
peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
peer.sendall(sys.stdin.buffer.read())
peer.shutdown(socket.SHUT_WR)
print(peer.makefile().read())'"""


async def shout(reader, writer):
    """Speaks first, as a database does, and answers after the client's end."""
    writer.write(b"hello ")
    writer.write((await reader.read()).upper())
    writer.close()


def test_a_tunnel_carries_any_bytes_and_is_logged(escrow, online, web):
    web.listen(shout, 5432)
    assert online(f"printf abc | {TALK} db.test 5432", "--tunnel=db.test:5432") == "hello ABC\n"
    [event] = escrow.log(type="connect")
    assert (event["host"], event["port"], event["protocol"], event["sent"], event["received"]) == \
        ("db.test", 5432, "tcp", 3, 9)
    assert "db.test:5432 (1 connection)" in escrow("status").stdout


def test_without_a_tunnel_the_summary_names_the_flag(escrow, online, web):
    web.listen(shout, 5432)
    assert "hello" not in online(f"printf '\\0\\1' | {TALK} db.test 5432 || true")
    assert "to allow: --tunnel db.test:5432" in escrow("status").stdout


def test_a_client_that_pins_the_certificate_works_through_a_tunnel(escrow, online, web):
    web.https()
    (escrow.workspace / "pinned.pem").write_bytes(web.authority.pem.read_bytes())
    script = "curl -s --cacert pinned.pem https://api.test/ || echo $?"
    assert online(script) == "60\n"
    assert "--tunnel api.test:443" in escrow("status").stdout
    assert online(script, "--tunnel=api.test:443") == "ok"


def test_only_forwarded_ports_of_the_host_are_reachable(escrow, online, web):
    web.listen(shout, 5432)
    web.listen(shout, 5433)
    assert online(f"printf abc | {TALK} localhost 5432; {TALK} localhost 5433 || echo refused",
                  "--forward=5432") == "hello ABC\nrefused\n"
    assert [event["protocol"] for event in escrow.log(type="connect")] == ["forward"]


def test_servers_inside_take_any_port_and_published_ones_are_reachable(escrow):
    (escrow.workspace / "server.py").write_text("""if True:
        import socket
        servers = {port: socket.create_server(("127.0.0.1", port)) for port in (53, 80, 443, 3000)}
        for port in (53, 80, 443):
            socket.create_connection(("localhost", port)), servers[port].accept()
        print("ready", flush=True)
        peer = servers[3000].accept()[0]
        peer.sendall(peer.recv(5).upper())
        input()""")
    run = escrow.start("run", "--publish=3000", "--", "python3", "server.py")
    assert run.stdout.readline() == "ready\n"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 80))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("192.0.2.1", 3000))
    with socket.create_connection(("127.0.0.1", 3000)) as peer:
        peer.sendall(b"hello")
        assert peer.recv(5) == b"HELLO"
    assert "--publish 3000" in escrow.sh("true", "--publish=3000", code=125).stderr


@pytest.fixture
def company(web):
    """A proxy on port 3128 that wants a password. Gives the request lines that it has accepted."""
    lines = []

    async def copy(reader, writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.write_eof()

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        method, target, _ = head.split(" ", 2)
        if f"\r\nProxy-Authorization: {LOGIN}\r\n" not in head:
            writer.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
        elif method == "CONNECT":
            lines.append(f"{method} {target}")
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(target.partition(":")[2]))
            writer.write(b"HTTP/1.1 100 Wait\r\n\r\n")
            writer.write(b"HTTP/1.0 200 Connected\r\nTransfer-Encoding: chunked\r\n\r\n")  # to be ignored
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)
        else:
            lines.append(f"{method} {target}")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\ncached")
        writer.close()

    web.listen(serve, 3128)
    return lines


def test_a_company_proxy_carries_everything_but_what_no_proxy_names(escrow, online, web, company):
    site, url = web.https("h2"), "http://me:p%40ss@127.0.0.1:3128"
    web.listen(shout, 22)
    output = online(f"""curl -sS https://api.test/ http://api.test/a https://other.test/; {TALK} git.test 22
                        env | grep -ic _proxy= || true""",
                    "--allow=http://api.test", "--allow=other.test", "--tunnel=git.test:22",
                    env={"HTTPS_PROXY": url, "http_proxy": url, "NO_PROXY": "localhost, .other.test"})
    assert output == "okcachedokhello \n0\n"
    assert company == ["CONNECT api.test:443", "GET http://api.test/a", "CONNECT git.test:22"]
    assert not any("proxy-authorization" in request.headers for request in site.requests)


def test_options_for_a_whole_server_reach_a_company_proxy_as_a_url(online, company):
    online("curl -sS -X OPTIONS --request-target '*' http://api.test", "--allow=http://api.test",
           env={"HTTP_PROXY": "http://me:p%40ss@127.0.0.1:3128"})
    assert company == ["OPTIONS http://api.test"]


def test_no_trace_goes_out_with_the_company_proxys_password(escrow, online, company):
    online("curl -s -X TRACE http://api.test/; curl -s -H 'X-HTTP-Method-Override: TRACE' http://api.test/",
           "--allow=http://api.test", env={"HTTP_PROXY": "http://me:p%40ss@127.0.0.1:3128"})
    assert [event["reason"] for event in escrow.log(type="request")] == ["credential"] * 2 and not company


def test_a_page_that_quotes_the_company_proxys_login_shows_a_placeholder(escrow, online, web):
    @web.http(3128).at("http://api.test/")
    async def quote(request):
        login = request.headers["proxy-authorization"]
        await request.reply(f"{login} is {base64.b64decode(login[6:]).decode()}", 503, {"x-got": login})

    page = online("curl -si http://api.test/", "--allow=http://api.test",
                  env={"HTTP_PROXY": "http://me:hunter2@127.0.0.1:3128"})
    assert page.count("Basic ") == 2
    assert "hunter2" not in page and base64.b64encode(b"me:hunter").decode() not in page
    assert {event["secret"] for event in escrow.log(type="scrub")} == {"HTTP_PROXY"}


def test_a_wrong_password_for_the_company_proxy_is_named_and_not_shown(escrow, online, company):
    url = "http://me:hunter2@127.0.0.1:3128"
    output = online("curl -sS https://api.test/ http://api.test/", "--allow=http://api.test",
                    env={"HTTPS_PROXY": url, "HTTP_PROXY": url})
    assert "password in HTTPS_PROXY" in output and "password in HTTP_PROXY" in output
    assert "hunter2" not in output + escrow("log", "--json").stdout
