"""Past each limit in docs/bounds.md comes a clear refusal, and the supervisor stays small."""
import asyncio
import gzip
import os
import resource

import pytest

from support.escrow import TIMEOUT
from support.processes import peak_memory

HTTP2 = """
import collections, socket, ssl, h2.connection, h2.events
def connect():
    context = ssl.create_default_context()
    context.set_alpn_protocols(["h2"])
    link = context.wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test")
    state = h2.connection.H2Connection()
    state.initiate_connection()
    return link, state
def send(link, state, path, *fields, method="GET", body=None):
    id = state.get_next_available_stream_id()
    head = [(":method", method), (":scheme", "https"), (":authority", "api.test"), (":path", path)]
    state.send_headers(id, head + list(fields), end_stream=body is None)
    if body: state.send_data(id, body)
    link.sendall(state.data_to_send())
def heads(link, state, count):
    found = []
    while len(found) < count:
        events = state.receive_data(link.recv(1 << 16))
        found += [dict(event.headers) for event in events if isinstance(event, h2.events.ResponseReceived)]
    return [(head[b":status"] + b" " + head.get(b"escrow-error", b"")).decode().strip() for head in found]
"""


@pytest.fixture
def bounded(escrow, web):
    """Runs Python inside, and returns what it printed. The supervisor must stay under `mebibytes`."""
    def run(program, *flags, mebibytes=64, descriptors=8192):
        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
        program += "\nprint('end', flush=True); input()"
        process = escrow.start("run", "-q", f"--max-time={TIMEOUT}", *web.flags, "--allow=api.test", *flags,
                               "--", "python3", "-c", program, preexec_fn=limit)
        lines = []
        while (line := process.stdout.readline()) != "end\n":
            assert line, process.stderr.read()
            lines.append(line.rstrip("\n"))
        assert escrow.is_instrumented or peak_memory(process.pid) < mebibytes << 20
        process.communicate("\n")
        return lines
    return run


def test_a_long_head_is_refused_in_either_version(escrow, bounded, web):
    site = web.https()
    assert bounded(HTTP2 + """
link, state = connect()
for size in [70_000, 1_000]: send(link, state, "/", ("x-long", "a" * size)); print(*heads(link, state, 1))
send(link, state, "/" + "a" * 20_000); print(*heads(link, state, 1))
for fields in [b"X-Long: " + b"a" * 70_000 + b"\\r\\n", b"A: b\\r\\n" * 300]:
    link = socket.create_connection(("api.test", 80))
    link.sendall(b"GET / HTTP/1.1\\r\\nHost: api.test\\r\\n" + fields + b"\\r\\n")
    print(link.recv(12).decode())
""") == ["431", "200", "414", "HTTP/1.1 431", "HTTP/1.1 431"]
    assert len(site.requests) == 1 and len(escrow.log(type="request", reason="malformed")) == 4


def test_long_trailers_are_refused_in_either_version(escrow, bounded, web):
    web.https(), web.http()
    assert bounded(HTTP2 + """
link, state = connect()
send(link, state, "/", method="POST", body=b"a")
state.send_headers(1, [("x", "a" * 40_000), ("y", "a" * 40_000)], end_stream=True)
link.sendall(state.data_to_send())
print(*heads(link, state, 1))
for fields in [b"X-Long: " + b"a" * 70_000 + b"\\r\\n", b"A: b\\r\\n" * 300]:
    link = socket.create_connection(("api.test", 80))
    link.sendall(b"POST / HTTP/1.1\\r\\nHost: api.test\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n")
    link.sendall(b"0\\r\\n" + fields)
    print(link.recv(12).decode())
""", "--allow=http://api.test") == ["431", "HTTP/1.1 431", "HTTP/1.1 431"]
    assert len(escrow.log(type="request", reason="malformed")) == 3


def test_a_long_connection_field_costs_no_more_than_its_text(escrow, bounded, web):
    web.http()
    bounded(f"""
import socket
links = [socket.create_connection(("api.test", 80)) for _ in range({5 if escrow.is_instrumented else 100})]
for link in links:
    link.sendall(b"POST / HTTP/1.1\\r\\nHost: api.test\\r\\nTransfer-Encoding: chunked\\r\\n"
                 b"Expect: 100-continue\\r\\nConnection: " + b"a," * 32_000 + b"\\r\\n\\r\\n")
for link in links: assert link.recv(12) == b"HTTP/1.1 100"
""", "--allow=http://api.test")


@pytest.mark.parametrize("descriptors, least", [(8192, 2048), (400, 280)])
def test_connections_past_the_limit_are_reset_and_logged(escrow, bounded, web, descriptors, least):
    web.https()
    held, answer = bounded("""
import encodings.idna, socket, urllib.request
address, links, answered = socket.gethostbyname("api.test"), [], 0
try:
    while True:
        links.append(socket.create_connection((address, 80)))
        links[-1].sendall(b"HEAD / HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
        assert links[-1].recv(1000).startswith(b"HTTP/1.1 403")
        answered += 1
except ConnectionError:
    print(answered)
for link in links[:100]:
    link.shutdown(socket.SHUT_WR)
    link.recv(1)
print(urllib.request.urlopen("https://api.test").read().decode())
""", descriptors=descriptors)
    assert least <= int(held) <= 2048 and answer == "ok"
    assert len(escrow.log(type="connect", reason="busy")) == 1


def test_http2_requests_are_limited_over_all_connections(bounded, web):
    web.https()
    assert bounded(HTTP2 + """
links = [connect() for _ in range(21)]
# Each is refused at once, and its stream stays open since its body never comes.
statuses = collections.Counter()
for link, state in links:
    for _ in range(100): send(link, state, "/", method="DELETE", body=b"")
    statuses.update(heads(link, state, 100))
print(dict(statuses))
""", "--deny=DELETE api.test") == ["{'403': 2048, '503 busy': 52}"]


def test_downloads_that_nobody_reads_share_a_bounded_buffer(bounded, web):
    site = web.https("h2")

    @site.at("/big")
    async def big(request):
        request.start()
        await request.write(bytes(4 << 20))

    @site.at("/settled")
    async def settled(request):
        while not all(each.is_stalled() for each in site.requests if each.path == "/big"):
            await asyncio.sleep(0.01)
        await request.reply("")

    assert bounded(HTTP2 + """
links = [connect(), connect()]
for link, state in links:
    for _ in range(50): send(link, state, "/big")
    heads(link, state, 50)
for _ in range(5):
    link, state = connect()
    send(link, state, "/settled")
    status, = heads(link, state, 1)
print(status)
""", mebibytes=150) == ["200"]


def test_a_client_that_reads_no_answers_is_cut_off(bounded):
    assert bounded(HTTP2 + """
link, state = connect()
link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
link.sendall(state.data_to_send())
# Each request has a method alone, and earns a reset.
frames = (b"\\0\\0\\1\\1\\5" + id.to_bytes(4, "big") + b"\\x82" for id in range(1, 20_000_000, 2))
try:
    while batch := b"".join(frame for _, frame in zip(range(1000), frames)): link.sendall(batch)
except OSError:
    print("cut off")
""") == ["cut off"]


def test_compression_windows_share_a_bounded_buffer(bounded, web):
    async def hold(request):
        request.start()
        await request.write(b".")
        await request.hang()

    web.https("h2").at("/")(hold)
    # The start of a zstd frame that asks for a window of 32 MiB, and then a block of one byte.
    statuses = bounded(HTTP2 + """
link, state = connect()
frame = bytes.fromhex("28b52ffd0078" "080000") + b"a"
for _ in range(20): send(link, state, "/", ("content-encoding", "zstd"), method="POST", body=frame)
print(heads(link, state, 1)[0])
""")
    assert statuses == ["503 busy"]


def test_a_compression_bomb_streams_through(bounded, web):
    bomb = gzip.compress(bytes(1 << 20), 9) * 256

    @web.https().at("/")
    async def serve(request):
        await request.reply(bomb, headers={"content-encoding": "gzip"})

    fetch = "import urllib.request; print(len(urllib.request.urlopen('https://api.test').read()))"
    assert bounded(fetch) == [str(len(bomb))]


def test_the_summary_of_a_flood_of_denials_stays_small(escrow, bounded):
    bounded("""
import socket
for port in range(20_000, 30_100):
    if port % 20 == 0: address = socket.gethostbyname("api.test")  # and so waits for the proxy to catch up
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.connect((address, port))
        try: link.send(b"")
        except OSError: pass
""")
    assert "over 9,992 more" in escrow("status").stdout


def test_a_tree_as_deep_as_may_be_is_reviewed_committed_and_undone(escrow, bounded):
    depth, too_deep = bounded("""
import errno, os
os.makedirs("moved/sub"); top = os.open(".", os.O_RDONLY)
levels = os.getcwd().count("/")
try:
    while True: os.mkdir("d"); os.chdir("d"); levels += 1
except OSError as error: print(levels, errno.errorcode[error.errno])
try: os.rename("moved", "../moved", src_dir_fd=top)
except OSError as error: print(errno.errorcode[error.errno])
""")
    assert (depth, too_deep) == ("1024 ENAMETOOLONG", "ENAMETOOLONG")
    escrow("diff")
    escrow("commit")
    assert sorted(os.listdir(escrow.workspace)) == ["d", "moved"]
    escrow("undo")
    assert os.listdir(escrow.workspace) == []


@pytest.mark.parametrize("text, words", [
    ("a" + ".a" * 400_000 + " = 1", "more than 16 parts"),
    ("[" + '"a".' * 200_000 + "a]", "more than 16 parts"),
    ("a = " + "[" * 100_000, "nested"),
    ("a = " + "{a = " * 100_000, "nested"),
    ("#" * (2 << 20), "larger than 1")],
    ids=["key", "table", "lists", "tables", "size"])
def test_a_policy_that_is_too_large_or_deep_is_refused(escrow, text, words):
    (escrow.home / "policy.toml").write_text(text)
    message = escrow.sh("true", "--policy=../policy.toml", code=125).stderr
    assert words in message and "policy.toml" in message
