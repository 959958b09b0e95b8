"""WebSocket, with the `websockets` library at both ends."""
import contextlib

import pytest
import websockets.legacy.server

from support.escrow import wait_until

KEY = "real-key-0123456789abcdefghijklmnopqrstuvwxyz"
LEAKED = "ghp_" + "Zq7Lm2" * 6

CLIENT = """
import asyncio, os, websockets
from websockets.legacy import client
async def main():
    key, leaked = os.environ["KEY"], open("leaked").read()
    connect = lambda url: client.connect(url, extra_headers={"Authorization": key}, max_size=None)
    %s
asyncio.run(main())
"""


@pytest.fixture
def talk(escrow, online, web):
    """Runs a client against a server that says its Authorization, in two fragments, and then echoes.

    Gives the client's output, and what the server has heard: the key, the messages and the close code.
    """
    heard = []

    async def serve(socket):
        key = socket.request_headers["Authorization"]
        heard.append(key)
        await socket.send([key[:20], key[20:]])
        with contextlib.suppress(websockets.ConnectionClosed):
            async for message in socket:
                heard.append(message)
                await socket.send(message)
        await socket.wait_closed()
        heard.append(socket.close_code)

    def run(lines, *flags):
        (escrow.workspace / "leaked").write_text(LEAKED)
        (escrow.workspace / "client.py").write_text(CLIENT % lines.strip())
        return online("/usr/bin/python3 client.py", "--secret=KEY@api.test", *flags, env={"KEY": KEY}), heard

    context = web.authority.server_context("api.test")
    web.add(lambda: websockets.legacy.server.serve(serve, "127.0.0.1", 443, ssl=context, max_size=None))
    return run


def test_the_handshake_gets_the_key_and_messages_are_scrubbed_both_ways(escrow, talk):
    output, heard = talk("""
    async with connect("wss://api.test/chat") as socket:
        print(await socket.recv() == key)
        await socket.send([leaked[:15], leaked[15:]])
        print(await socket.recv())
        await (await socket.ping())
        large = bytes(range(256)) * 10_000
        await socket.send(large)
        print(await socket.recv() == large)
    print(socket.close_code)""")
    stand_in = heard[1]
    assert heard[0] == KEY and stand_in != LEAKED and len(stand_in) == len(LEAKED)
    assert output.split() == ["True", stand_in, "True", "1000"]
    [event] = escrow.log(type="request")
    assert (event["status"], event["secrets"], event.get("reason")) == (101, ["KEY"], None)


def test_a_credential_in_a_binary_message_closes_the_socket(talk):
    output, heard = talk("""
    async with connect("wss://api.test/") as socket:
        await socket.recv()
        await socket.send(leaked.encode())
        await socket.wait_closed()
        print(socket.close_code)""")
    assert output == "1008\n"
    wait_until(lambda: heard == [KEY, 1001], "the server to be told")


def test_a_malformed_frame_closes_the_socket_after_the_frames_before_it(escrow, talk):
    output, heard = talk(r"""
    async with connect("wss://api.test/") as socket:
        await socket.recv()
        socket.transport.write(b"\x81\x82\0\0\0\0hi" + b"\x81\x08unmasked")
        await socket.wait_closed()
        print(socket.close_code)""")
    assert output == "1002\n"
    wait_until(lambda: heard == [KEY, "hi", 1001], "the server to be told")
    assert escrow.log(type="request")[0]["reason"] == "malformed"


def test_rules_apply_to_the_handshake(talk):
    output, heard = talk("""
    try:
        await connect("wss://api.test/admin")
    except websockets.InvalidHandshake as refusal:
        print(refusal.status_code)""", "--deny=api.test/admin")
    assert (output, heard) == ("403\n", [])
