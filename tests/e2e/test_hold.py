"""The outbox."""
import asyncio
import json
import shutil
import socket
import time

import pytest

from support.escrow import ROOT, TIMEOUT, wait_until
from support.gates import finish, go_on, pending, start, wait_for_pending

KEY = "real-key-0123456789abcdefghijklmnopqrstuvwxyz"
SEND = 'curl -sS -H "Authorization: $KEY" https://api.test'


@pytest.fixture
def hold(escrow, web):
    """Holds a POST to each path, and stages one file. Returns their ids."""
    escrow.env["KEY"] = KEY

    def run(*paths):
        script = "echo new > file; " + "; ".join(f"{SEND}{path} -d body" for path in paths)
        output = escrow.sh(script, *web.flags, "--hold=POST api.test", "--secret=KEY@api.test").stdout
        return [json.loads(line)["id"] for line in output.splitlines()]
    return run


def states(escrow):
    return [(each["path"], each["state"]) for each in pending(escrow)]


def test_a_support_agent_drafts_three_replies_and_two_are_sent(escrow, web):
    site = web.https(hosts=["api.mail.example"])
    shutil.copytree(ROOT / "examples/support", escrow.workspace, dirs_exist_ok=True)
    escrow.env["MAIL_KEY"] = KEY
    result = escrow("run", *web.flags, "--resolve=api.mail.example=127.0.0.1",
                    "--hold=POST api.mail.example/send", "--secret=MAIL_KEY@api.mail.example",
                    "--", "./support-agent")
    assert result.stdout == "1.eml 202\n2.eml 202\n3.eml 202\n" and not site.requests
    parcel, refund, spam = (each["id"] for each in pending(escrow))
    assert spam in result.stderr and refund in escrow("status").stdout
    assert [each["id"] for each in escrow.status()["pending"]] == [parcel, refund, spam]
    assert "refund 500 EUR" in escrow("pending").stdout

    escrow("edit", refund, env={"EDITOR": "sed -i s/500/50/"})
    escrow("deny", spam)
    assert parcel in escrow("commit", code=3).stderr
    assert not site.requests and not (escrow.workspace / "answered.txt").exists()
    escrow("commit", "--accept-risky")
    assert [json.loads(request.body)["text"] for request in site.requests] == \
        ["Your parcel is on its way.", "We will refund 50 EUR."]
    assert {request.headers["authorization"] for request in site.requests} == {"Bearer " + KEY}
    assert (escrow.workspace / "answered.txt").exists() and not pending(escrow)
    escrow("commit", "--accept-risky")
    assert len(site.requests) == 2


def test_only_placeholders_are_stored_and_the_credential_is_read_again(escrow, web, hold):
    site = web.https()
    [held] = hold("/a")
    escrow("edit", held, "--body", "-", input=f"my key is {KEY}")
    assert KEY.encode() not in escrow.stored_bytes()
    del escrow.env["KEY"]
    assert "KEY" in escrow("commit", "--accept-risky", code=1).stderr
    assert not (escrow.workspace / "file").exists() and not site.requests

    @site.at("/a")
    async def see_the_files(request):
        request.file_was_there = (escrow.workspace / "file").exists()
        await request.reply("ok")

    escrow("commit", "--accept-risky", env={"KEY": "a-new-key-0123456789abcdefghij"})
    [request] = site.requests
    assert request.headers["authorization"] == "a-new-key-0123456789abcdefghij" and request.file_was_there


def test_a_crash_in_mid_send_is_never_repeated_unasked(escrow, web, hold):
    site = web.https()
    _, second, _ = hold("/1", "/2", "/3")

    @site.at("/2")
    async def hang_once(request):
        await (request.hang() if len(site.requests) == 2 else request.reply("ok"))

    commit = escrow.start("commit", "--accept-risky")
    wait_until(lambda: len(site.requests) == 2, "the second request")
    commit.kill()
    commit.wait()
    assert states(escrow) == [("/2", "unknown"), ("/3", "held")]
    assert "may have arrived" in escrow("commit", "--accept-risky").stdout
    assert [request.path for request in site.requests] == ["/1", "/2", "/3"]
    escrow("approve", second)
    assert len(site.requests) == 4 and not pending(escrow)


def test_a_failure_keeps_the_request_and_those_after_it(escrow, web, hold):
    first, second, _ = hold("/cut", "/refuse", "/last")
    assert "still held" in escrow("approve", first, code=1).stderr
    site = web.https()

    @site.at("/cut")
    async def cut(request):
        request.cut()

    site.at("/refuse")(lambda request: request.reply("no such \x1b[2Jaddress", 422))
    escrow("commit", "--accept-risky", code=1)
    assert states(escrow) == [("/cut", "unknown"), ("/refuse", "held"), ("/last", "held")]
    assert "422: no such \\x1b[2Jaddress" in escrow("approve", second, code=1).stderr
    assert states(escrow)[1] == ("/refuse", "rejected") and len(site.requests) == 2


def test_a_redirect_and_a_later_denial_keep_the_request(escrow, web, hold):
    site = web.https()
    site.at("/moved")(lambda request: request.reply("", 307, {"location": "/here"}))
    moved, _ = hold("/moved", "/denied")
    assert "307" in escrow("approve", moved, code=1).stderr
    escrow.sh("true", "-c", "--deny=api.test/denied")
    escrow("commit", "--accept-risky", code=1)
    assert states(escrow) == [("/moved", "rejected"), ("/denied", "held")] and len(site.requests) == 1
    assert "allow =" not in escrow("rules", "learn").stdout


def test_an_approval_given_during_a_send_does_not_repeat_it(escrow, web, monkeypatch):
    site = web.https()
    may_cut = []

    @site.at("/")
    async def cut(request):
        while not may_cut:
            await asyncio.sleep(0.01)
        request.cut()

    run = start(escrow, f"{SEND} -d x; read", *web.flags, "--hold=api.test")
    [held] = wait_for_pending(escrow)
    first = escrow.start("approve", held["id"])
    wait_until(lambda: site.requests, "the request")
    # This one is given now, and arrives only after the send has failed.
    late = json.dumps({"version": 1, "call": "approve", "argument": f"{held['id']} {time.monotonic_ns()}"})
    may_cut.append(True)
    assert "may or may not" in first.stderr.read()
    monkeypatch.chdir(next(escrow.state.rglob("control")).parent)
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(TIMEOUT)
        client.connect("control")
        client.sendall(late.encode() + b"\n")
        client.shutdown(socket.SHUT_WR)
        assert b"sent already" in client.recv(999)
    assert len(site.requests) == 1
    escrow("approve", held["id"], code=1)
    assert len(site.requests) == 2
    go_on(run)
    finish(run)


def test_discard_drops_them_and_nothing_else_does(escrow, web, hold):
    site = web.https()
    hold("/a")
    session = escrow.status()["session"]
    escrow("commit", "file")
    escrow("discard", "file", code=None)
    assert "held request" in escrow("rm", session, code=3).stderr
    escrow.sh("true")
    assert "1 held request" in escrow("discard").stdout
    assert escrow("pending", "--json", "-s", session).stdout.strip() == "[]" and not site.requests


def test_run_with_commit_sends_only_what_is_accepted(escrow, web):
    site = web.https()
    flags = [*web.flags, "--hold=api.test", "--commit"]
    escrow.sh(SEND + " -d 1", *flags, code=125)
    assert not site.requests
    escrow.sh(SEND + " -d 2", "-c", *flags, "--accept-risky")
    assert [request.body for request in site.requests] == [b"1", b"2"]


def test_a_held_request_can_be_sent_while_the_command_runs(escrow, web):
    site = web.https()
    run = start(escrow, f"{SEND} -i -d draft; read", *web.flags, "--hold=api.test", "--secret=KEY@api.test",
                env={"KEY": KEY})
    [held] = wait_for_pending(escrow)
    assert held["kind"] == "hold"
    escrow("edit", held["id"], "--body", "-", input="final")
    assert "200" in escrow("approve", held["id"]).stdout
    go_on(run)
    output = finish(run)
    assert output.startswith("HTTP/2 202") and "awaits review" in output
    assert [(sent.body, sent.headers["authorization"]) for sent in site.requests] == [(b"final", KEY)]
    assert [event["decision"] for event in escrow.log(type="request")] == ["hold", "allow"]
    assert [event["id"] for event in escrow.log(type="request")] == [1, 2]


def test_requests_sent_after_the_run_get_ids_of_their_own(escrow, web, hold):
    web.https()
    first, *_ = hold("/a", "/b", "/c")
    escrow("approve", first)
    escrow("commit", "--accept-risky")
    assert [event["id"] for event in escrow.log(type="request")] == [1, 2, 3, 4, 5, 6]


def test_each_run_counts_its_requests_from_one(escrow, web, hold):
    web.https()
    first, _ = hold("/a", "/b")
    escrow.sh("curl -sS https://api.test/", "-c")
    escrow("approve", first)
    assert [event.get("id") for event in escrow.log() if event["type"] in ("run", "request")] == \
        [None, 1, 2, None, 1, 2]


@pytest.mark.parametrize("damage", [
    lambda log: log[:-60] + bytes(byte ^ 0xff for byte in log[-60:-50]) + log[-50:],
    lambda log: log[:-20]], ids=["changed", "cut"])
def test_a_damaged_log_does_not_hold_up_a_request(escrow, web, hold, damage):
    site = web.https()
    first, _ = hold("/a", "/b")
    log, = escrow.state.glob("workspaces/*/*/log.zst")
    log.write_bytes(damage(log.read_bytes()))
    escrow("approve", first)
    escrow("commit", "--accept-risky")
    assert [request.path for request in site.requests] == ["/a", "/b"]


@pytest.mark.parametrize("damage", [
    lambda text: b"", lambda text: b"?" + text, lambda text: text[:-1], lambda text: text.split(b"\n")[0],
    lambda text: text.replace(b'"version":1', b'"version":99')],
    ids=["empty", "garbled", "cut", "bodiless", "newer"])
def test_a_damaged_request_is_named_and_hides_no_other(escrow, web, hold, damage):
    site = web.https()
    first, broken, last = hold("/a", "/b", "/c")
    file, = escrow.state.glob(f"workspaces/*/*/outbox/*.{broken}.held")
    file.write_bytes(damage(file.read_bytes()))

    for listed in pending(escrow), escrow.status()["pending"]:
        assert [(each["id"], each["state"]) for each in listed] == [
            (first, "held"), (broken, "unreadable"), (last, "held")]
    for output in escrow("status").stdout, escrow("pending", code=1).stdout:
        assert all(each in output for each in (first, f"escrow deny {broken}", last))
    shown = escrow("review", input="ssss", code=None).stdout
    assert all(each in shown for each in ("api.test/a", file.name, "api.test/c"))
    for words in ["approve", broken], ["pending", broken, "--body"], ["edit", broken]:
        assert file.name in escrow(*words, code=1).stderr

    assert file.name in escrow("commit", "--accept-risky", code=1).stdout
    assert [request.path for request in site.requests] == ["/a", "/c"]
    assert (escrow.workspace / "file").exists()
    skipped, = json.loads(escrow("commit", "--json", code=1).stdout)["skipped"]
    assert skipped["id"] == broken
    escrow("deny", broken)
    assert not pending(escrow)


def test_a_request_stays_held_while_the_log_cannot_be_continued(escrow, web, hold):
    site = web.https()
    [held] = hold("/a")
    log, = escrow.state.glob("workspaces/*/*/log.zst")
    log.write_bytes(log.read_bytes() + b"junk" * 30)
    assert "damaged" in escrow("approve", held, code=1).stderr
    assert states(escrow) == [("/a", "held")] and not site.requests
    log.rename(log.with_name("aside"))
    escrow("approve", held)
    assert len(site.requests) == 1 and escrow.log()[0]["type"] == "gap"


def test_a_real_credential_is_not_stored_and_the_outbox_is_bounded(escrow, web):
    token = "ghp_" + "Zq7Lm2" * 6
    run = start(escrow, """read token; curl -si -d $token https://api.test/
                           read; curl -s -d x 'https://api.test/[1-3]'""",
                *web.flags, "--hold=api.test", "--scrub-exempt=api.test", "-s", "full")
    run.stdin.write(token)
    go_on(run)
    escrow_directory = wait_until(lambda: list(escrow.state.rglob("control")), "the session")[0].parent
    escrow.wait_for_event(type="request", reason="credential")
    assert token.encode() not in escrow.stored_bytes()
    (escrow_directory / "outbox").mkdir()
    for number in range(998):
        (escrow_directory / f"outbox/{number}.{number:08x}.held").write_text("damaged")
    go_on(run)
    output = finish(run)
    assert output.count('"held"') == 2 and "the outbox is full" in output
    assert "is damaged" in escrow("commit", "--dry-run", "--accept-risky", code=1).stdout
    escrow("discard")
    assert not pending(escrow)
