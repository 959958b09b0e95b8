"""Requests that wait for a person."""
import gzip
import json
import os
import pty
import select

import pytest
import websockets.legacy.server

from support.escrow import TIMEOUT, wait_until
from support.gates import finish, go_on, pending, start, wait_for_pending

KEY = "real-key-0123456789abcdefghijklmnopqrstuvwxyz"
ASK = "--ask=POST api.test"
STATUS = "curl -sS -o /dev/null -w '%{http_code} '"


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_request_waits_while_others_pass_and_is_sent_as_shown(escrow, web, version):
    site = web.https()
    run = start(escrow, f"""printf 'pay \\033[2J5' | curl -sS {version} -H "Authorization: $KEY" \\
                                -X POST -T - 'https://api.test/pay?to=a' &
                            read; curl -sS https://api.test/other; echo; wait""",
                *web.flags, ASK, "--allow=api.test", "--secret=KEY@api.test", env={"KEY": KEY})
    [question] = wait_for_pending(escrow)
    assert {"kind": "ask", "method": "POST", "host": "api.test", "path": "/pay", "query": "to=a",
            "program": "/usr/bin/curl", "body": "pay \x1b[2J5"}.items() <= question.items()
    shown = escrow("pending", question["id"]).stdout
    assert "POST https://api.test/pay?to=a" in shown and "/usr/bin/curl" in shown
    assert "pay \\x1b[2J5" in shown and "\x1b" not in shown and KEY not in shown
    go_on(run)
    assert run.stdout.readline() == "ok\n"
    assert [request.path for request in site.requests] == ["/other"]

    escrow("approve", question["id"], cwd="/")
    assert finish(run) == "ok"
    sent = site.requests[1]
    assert (sent.target, sent.body, sent.headers["authorization"]) == ("/pay?to=a", b"pay \x1b[2J5", KEY)
    assert [event["action"] for event in escrow.log(type="approval")] == ["ask", "approve"]
    assert "is waiting" in escrow("approve", question["id"], code=1).stderr


def test_a_denial_and_no_answer_both_mean_no(escrow, web):
    site = web.https()
    run = start(escrow, "curl -sSi -d x https://api.test/", *web.flags, ASK)
    escrow("deny", wait_for_pending(escrow)[0]["id"])
    assert "escrow-denied: declined" in finish(run)
    result = escrow.sh("curl -sSi -d x https://api.test/", *web.flags, ASK, "--ask-timeout=100ms")
    assert result.stdout.startswith("HTTP/2 403") and "escrow-denied: unanswered" in result.stdout
    assert not site.requests


WEBSOCKET = """/usr/bin/python3 -c 'import asyncio, websockets
async def main(): await (await websockets.connect("wss://api.test/")).close()
asyncio.run(main())'"""


@pytest.mark.parametrize("client", ["curl --http1.1 -d x https://api.test/", "curl -d x https://api.test/",
                                    WEBSOCKET, "curl http://db.test:5432"])
def test_a_question_is_withdrawn_when_its_client_hangs_up(escrow, web, client):
    site = web.https()
    run = start(escrow, f"{client} & read; kill $!; read", *web.flags, "--ask=api.test", "--ask=db.test:5432",
                "--tunnel=db.test:5432")
    [question] = wait_for_pending(escrow)
    go_on(run)
    escrow.wait_for_event(type="approval", action="withdraw")
    assert escrow.wait_for_event(reason="cancelled")["decision"] == "deny"
    escrow("approve", question["id"], code=1)
    assert not pending(escrow) and not site.requests


def test_a_compressed_body_is_shown_unpacked_and_can_be_edited(escrow, web):
    site = web.https()
    (escrow.workspace / "body").write_bytes(gzip.compress(b"amount=500"))
    run = start(escrow, "curl -sS -H 'Content-Encoding: gzip' --data-binary @body https://api.test/",
                *web.flags, ASK)
    [question] = wait_for_pending(escrow)
    assert question["body"] == "amount=500"
    escrow("edit", question["id"], env={"EDITOR": "sed -i s/500/5/"})
    escrow("approve", question["id"])
    assert finish(run) == "ok"
    assert site.requests[0].body == b"amount=5" and "content-encoding" not in site.requests[0].headers


def test_a_compressed_body_carries_nothing_that_is_not_shown(escrow, web):
    site = web.https()
    with gzip.open(escrow.workspace / "unseen.gz", "wb") as file:  # its name goes into the stream
        file.write(b"amount=5")
    run = start(escrow, "curl -sS -H 'Content-Encoding: gzip' --data-binary @unseen.gz https://api.test/",
                *web.flags, ASK)
    escrow("approve", wait_for_pending(escrow)[0]["id"])
    assert finish(run) == "ok"
    assert gzip.decompress(site.requests[0].body) == b"amount=5" and b"unseen" not in site.requests[0].body


def test_one_approval_is_one_sending_even_of_what_is_idempotent(escrow, web):
    site = web.https()

    @site.at("/cut")
    async def cut(request):
        request.cut()

    run = start(escrow, f"{STATUS} https://api.test/; {STATUS} -X DELETE https://api.test/cut",
                *web.flags, "--allow=api.test", "--ask=DELETE api.test")
    [question] = wait_for_pending(escrow)
    escrow("approve", question["id"])
    assert finish(run) == "200 502 "
    assert [request.method for request in site.requests] == ["GET", "DELETE"]
    assert f"approved DELETE api.test/cut  {question['id']}" in escrow("log").stdout


def test_always_lasts_for_the_session_and_a_method_override_is_asked_about(escrow, web):
    site = web.https()
    run = start(escrow, """curl -sH 'X-HTTP-Method-Override: POST' https://api.test/
                           curl -sd x https://api.test/""",
                *web.flags, ASK, "--allow=api.test")
    escrow("approve", "--always", wait_for_pending(escrow)[0]["id"])
    assert finish(run) == "okok"
    assert escrow.sh("curl -sS -d x https://api.test/", "-c").stdout == "ok"
    assert len(site.requests) == 3 and len(escrow.log(type="approval", action="ask")) == 1


def test_unlisted_hosts_are_asked_about_once_each(escrow, web):
    web.https()
    run = start(escrow, f"""for host in api other; do
                              {STATUS} -Z -o /dev/null https://$host.test/1 https://$host.test/2
                              {STATUS} https://$host.test/3
                            done""", *web.flags, "--unlisted=ask")
    escrow("approve", wait_for_pending(escrow)[0]["id"])
    escrow("deny", wait_for_pending(escrow)[0]["id"])
    assert finish(run).split() == ["200"] * 3 + ["403"] * 3
    assert [event["host"] for event in escrow.log(action="ask")] == ["api.test", "other.test"]


def test_allow_takes_effect_at_once_and_lasts(escrow, web):
    web.https()
    run = start(escrow, f"{STATUS} https://api.test/; echo; read; {STATUS} https://api.test/", *web.flags)
    assert run.stdout.readline() == "403 \n"
    assert "not an HTTP method" in escrow("allow", "FETCH api.test", code=2).stderr
    escrow("allow", "api.test")
    go_on(run)
    assert finish(run) == "200 "
    escrow("allow", "other.test")
    run = start(escrow, "curl -sS https://{api,other,cdn.api}.test/", "-c", "--unlisted=ask")
    assert wait_for_pending(escrow)[0]["host"] == "cdn.api.test"
    escrow("allow", "*.api.test")
    assert finish(run) == "okokok"


def test_an_approved_websocket_opens(escrow, web):
    async def serve(socket):
        await socket.wait_closed()
    context = web.authority.server_context("api.test")
    web.add(lambda: websockets.legacy.server.serve(serve, "127.0.0.1", 443, ssl=context))
    run = start(escrow, WEBSOCKET, *web.flags, "--ask=api.test")
    [question] = wait_for_pending(escrow)
    assert "is not shown to you" in escrow("pending").stdout
    escrow("approve", question["id"])
    finish(run)
    assert escrow.log(type="request", status=101)


def test_the_notify_command_gets_the_details_as_data(escrow, web):
    note = escrow.directory / "note"
    run = start(escrow, "curl -sd private \"https://api.test/';touch\\$IFS/x'?q=private\"", *web.flags, ASK,
                f'--notify=(cat; echo "$ESCROW_MESSAGE") > {note}.new; mv {note}.new {note}')
    wait_until(note.exists, "the notify command")
    details, message = note.read_text().splitlines()
    assert json.loads(details)["path"] == "/';touch$IFS/x'" and "/';touch$IFS/x'" in message
    assert "private" not in details + message
    assert "waits for approval" in run.stderr.readline()
    escrow("deny", json.loads(details)["id"])
    finish(run)


@pytest.mark.parametrize("screen, printed",
                         [("printf '\\033[?1049h'", False), ("stty raw", False), (":", True)])
def test_the_terminal_rings_and_a_full_screen_is_left_alone(escrow, web, screen, printed):
    outer, inner = pty.openpty()
    run = start(escrow, f"{screen}; curl -so /dev/null -d x https://api.test/; echo end", "-q", *web.flags,
                ASK, stdin=inner, stdout=inner, stderr=inner, start_new_session=True)
    seen = b""

    def read_up_to(text):
        nonlocal seen
        while text not in seen:
            assert select.select([outer], [], [], TIMEOUT)[0], seen
            seen += os.read(outer, 4096)

    read_up_to(b"\x1b\\")
    escrow("deny", wait_for_pending(escrow)[0]["id"])
    read_up_to(b"end")
    assert run.wait(TIMEOUT) == 0
    assert b"\a\x1b]9;escrow: POST https://api.test/ waits for approval" in seen
    assert (b"waits for approval" in seen.partition(b"\x1b\\")[2]) == printed
    os.close(outer)
    os.close(inner)


def test_the_control_socket_is_private_and_absent_inside(escrow):
    run = start(escrow, f"echo up; read; find {escrow.home} /run /tmp -type s; ls {escrow.state} 2>&1; true",
                f"--read={escrow.home}")
    run.stdout.readline()
    [socket] = escrow.state.rglob("control")
    assert socket.is_socket() and socket.parent.stat().st_mode & 0o077 == 0
    go_on(run)
    assert finish(run).splitlines() == [f"ls: cannot access '{escrow.state}': No such file or directory"]


def test_large_bodies_cannot_wait(escrow, web):
    site = web.https()
    run = start(escrow, f"""head -c 9M /dev/zero > /tmp/big; head -c 8M /dev/zero > /tmp/fits
                            {STATUS} --data-binary @/tmp/big https://api.test/
                            {STATUS} -X POST -T - https://api.test/ < /tmp/big
                            for i in {{1..9}}; do {STATUS} --data-binary @/tmp/fits https://api.test/ & done
                            wait -n""", *web.flags, ASK)
    assert finish(run) == "413 413 403 " and not site.requests
    assert len(escrow.log(type="request", reason="full")) == 1


def test_only_so_many_questions_can_wait(escrow, web):
    site = web.http()
    start(escrow, "curl -sZ --parallel-immediate --parallel-max 300 'http://api.test/[1-257]'", *web.flags,
          "--ask=http://api.test")
    wait_for_pending(escrow, 256)
    escrow.wait_for_event(type="request", reason="full")
    assert not site.requests
