"""The corners of HTTP and TLS that ordinary clients and servers seldom reach, with peers that speak bytes."""
import json
import socket
import ssl
import struct
import threading

import pytest

from support.escrow import TIMEOUT

KEY = "real-key-0123456789abcdefghijklmnopqrstuvwxyz"
PLAIN = "--allow=http://api.test"
HTTP_1_1_REQUIRED = 0xd

# Sends one request for each list of further fields, and prints its status or the code of its reset.
H2_CLIENT = """
import h2.config, h2.connection, h2.events, hpack, os, socket, ssl
context = ssl.create_default_context()
context.set_alpn_protocols(["h2"])
peer = context.wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test")
state = h2.connection.H2Connection(h2.config.H2Configuration(
    validate_outbound_headers=False, normalize_outbound_headers=False))
state.initiate_connection()

def get(*fields, path="/"):
    start = [(":method", "GET"), (":scheme", "https"), (":authority", "api.test"), (":path", path)]
    state.send_headers(state.get_next_available_stream_id(), [*start, *fields], end_stream=True)
    peer.sendall(state.data_to_send())
    while True:
        for event in state.receive_data(peer.recv(1 << 16)):
            if isinstance(event, h2.events.StreamReset):
                return print(event.error_code.name)
            if isinstance(event, h2.events.ResponseReceived):
                return print(event.headers[0][1].decode())
"""


@pytest.fixture
def python(escrow, online):
    def run(source, *flags, **options):
        (escrow.workspace / "client.py").write_text(source)
        return online("/usr/bin/python3 client.py", *flags, **options).split()
    return run


@pytest.mark.parametrize("ending", ["alert", "fin", "reset"])
def test_a_body_that_ends_with_its_connection_is_whole_unless_that_is_reset(online, web, ending):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nbody")
        if ending == "alert":
            return writer.close()
        if ending == "reset":
            at_once = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
        writer.transport.abort()

    web.listen(serve, 443, tls=web.authority.server_context("api.test"))
    output = online("curl -sf https://api.test/ || echo failed")
    assert output.endswith("failed\n") if ending == "reset" else output == "body"


def test_a_server_gets_the_closure_alert(online, web):
    endings, context = [], web.authority.server_context("api.test")
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF

    def serve(listener):
        with context.wrap_socket(listener.accept()[0], server_side=True, suppress_ragged_eofs=False) as peer:
            peer.recv(4096)
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
            endings.append(peer.recv(1))

    with socket.create_server(("127.0.0.1", 443)) as listener:
        server = threading.Thread(target=serve, args=[listener], daemon=True)
        server.start()
        assert online("curl -sS https://api.test/") == "ok"
        server.join(TIMEOUT)
    assert endings == [b""]


def test_a_common_name_does_not_identify_a_server(online, web):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*web.authority.issue_without_names("api.test"))
    web.listen(lambda reader, writer: writer.close(), 443, tls=context)
    assert "hostname mismatch" in online("curl -sS https://api.test/")


def test_an_empty_line_before_or_after_a_request_is_none(escrow, python, web):
    web.http()
    assert python(r"""if True:
        import socket
        peer = socket.create_connection(("api.test", 80))
        for _ in range(2):
            peer.sendall(b"\r\nPOST / HTTP/1.1\r\nHost: api.test\r\nContent-Length: 1\r\n\r\na\r\n")
            answer = b""
            while not answer.endswith(b"\r\n\r\nok"):
                answer += peer.recv(1)
        peer.shutdown(socket.SHUT_WR)
        print(peer.recv(100))""", PLAIN) == ["b''"]
    assert [event["status"] for event in escrow.log(type="request")] == [200, 200]


@pytest.mark.parametrize("how", ["-X TRACE", "-H 'X-HTTP-Method-Override: TRACE'",
                                 "-H 'X-HTTP-Method: trace'", "-H 'X-Method-Override: GET, Trace'"])
def test_trace_is_never_given_the_real_key(escrow, online, web, how):
    site = web.https()
    shown = online(f'curl -sS {how} -H "Authorization: $KEY" -o /dev/null https://api.test/; echo $KEY',
                   "--secret=KEY@api.test", env={"KEY": KEY})
    assert site.requests[0].headers["authorization"] == shown.strip() != KEY
    assert escrow.log(type="request")[0]["secrets"] == []


def test_http2_fields_that_would_split_an_http1_head_are_never_forwarded(python, web):
    site = web.https()
    assert python(H2_CLIENT + r"""
get(("a", "b\r\nc: d"))
get(("a: b", "c"))
get(("transfer-encoding", "chunked"))
get(("content-length", "5"))
get(path="/ HTTP/1.1")
get(("host", "other.test"))
get(("host", "API.test:443"), path="/same")""") == ["PROTOCOL_ERROR"] * 5 + ["400", "200"]
    assert [request.target for request in site.requests] == ["/same"]


def test_cookies_that_http2_has_split_are_joined_for_http1(python, web):
    site = web.https()
    assert python(H2_CLIENT + """get(("cookie", "a=1"), ("other", "x"), ("cookie", "b=2"))""") == ["200"]
    assert site.requests[0].headers["cookie"] == "a=1; b=2"


def test_real_keys_and_marked_fields_stay_out_of_http2s_tables(python, web):
    site = web.https("h2")
    assert python(H2_CLIENT + """
get(("x-api-key", os.environ["KEY"]), hpack.NeverIndexedHeaderTuple("x-marked", "a"), ("x-other", "b"))""",
                  "--secret=KEY@api.test", env={"KEY": KEY}) == ["200"]
    assert site.requests[0].never_indexed == {"x-api-key", "x-marked"}


@pytest.fixture(params=["reset", "goaway"])
def http1_only(request, web):
    """Offers HTTP/2 and then turns it down. Answers with the size of the body."""
    site = web.https("h2", "http/1.1")

    @site.at("/")
    async def insist(asked):
        if asked.protocol != "h2":
            await asked.reply(f"{len(await asked.read())}\n")
        elif request.param == "reset":
            asked.cut(HTTP_1_1_REQUIRED)
        else:
            asked.go_away(HTTP_1_1_REQUIRED, processed=False)
    return site


def test_a_server_that_asks_for_http1_gets_the_request_again(online, http1_only):
    assert online("curl -sS -d body https://api.test/") == "4\n"
    assert [request.protocol for request in http1_only.requests] == ["h2", "http/1.1"]


def test_a_server_that_has_asked_for_http1_gets_nothing_else(online, http1_only):
    assert online("""for _ in 1 2 3; do
                         head -c 300000 /dev/zero | curl -sf -T - https://api.test/a || echo failed
                     done""").split() == ["failed", "300000", "300000"]
    assert [request.protocol for request in http1_only.requests] == ["h2", "http/1.1", "http/1.1"]


def test_a_large_held_request_reaches_a_server_that_asks_for_http1(escrow, online, http1_only):
    held = online("head -c 300000 /dev/zero | curl -s --data-binary @- https://api.test/", "--hold=api.test")
    escrow("approve", json.loads(held)["id"])
    assert [len(request.body) for request in http1_only.requests] == [0, 300_000]


@pytest.mark.parametrize("method, statuses", [("GET", "200 200 "), ("POST", "502 200 ")])
def test_what_a_goaway_may_have_processed_is_sent_again_only_if_idempotent(online, web, method, statuses):
    @web.https("h2", "http/1.1").at("/")
    async def insist(request):
        if request.protocol == "h2":
            return request.go_away(HTTP_1_1_REQUIRED, processed=True)
        await request.reply("")

    output = online(f"curl -s -X {method} -o /dev/null -w '%{{http_code}} ' 'https://api.test/[1-2]'")
    assert output == statuses


def test_a_client_that_has_said_goaway_gets_all_of_its_download(python, web):
    web.https().at("/")(lambda request: request.reply(bytes(3_000_000)))
    assert python(H2_CLIENT + """
from hyperframe.frame import GoAwayFrame
state.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 4 << 20})
state.increment_flow_control_window(4 << 20)
state.send_headers(1, [(":method", "GET"), (":scheme", "https"), (":authority", "api.test"), (":path", "/")],
                   end_stream=True)
peer.sendall(state.data_to_send() + GoAwayFrame().serialize())
received = 0
while received < 3_000_000 and (data := peer.recv(1 << 10)):
    received += sum(len(event.data) for event in state.receive_data(data)
                    if isinstance(event, h2.events.DataReceived))
    state.increment_flow_control_window(1)
    peer.sendall(state.data_to_send())
print(received)""") == ["3000000"]


def test_a_status_below_100_is_not_passed_on(online, web):
    @web.https("h2").at("/")
    async def answer(request):
        request.start("099")

    assert "status of its answer is not valid" in online("curl -sS --http1.1 https://api.test/")


def test_te_is_passed_on_in_requests_alone(online, web):
    site = web.https()
    site.at("/")(lambda request: request.reply("", headers={"te": "trailers"}))
    head = json.loads(online("curl -sS -H 'TE: trailers' -w '%{header_json}' https://api.test/"))
    assert site.requests[0].headers["te"] == "trailers" and "te" not in head
