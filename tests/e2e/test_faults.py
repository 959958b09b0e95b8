"""When the machine or a server fails: a clear message, nothing lost, nothing let through, and no hang."""
import asyncio
import os
import resource
import shutil
import socket
import struct

import pytest

from support.escrow import TIMEOUT
from support.mounts import with_mount

FILL = "cat /dev/zero > {}/filler 2>/dev/null"


def with_small_disk(escrow, directory, script):
    """Runs the person's script with 4 MiB of disk at `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    return with_mount(escrow, f"-t tmpfs -o size=4m,mode=700 none {directory}",
                      f"cd {escrow.workspace}\n{script}")


def with_descriptors(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def test_the_command_stops_short_of_filling_the_stores_disk(escrow):
    result = with_small_disk(escrow, escrow.state, """
        escrow run -- sh -c 'echo early > a; cat /dev/zero > b; rm b; echo late > c' &&
        escrow commit; cat a c""")
    assert "No space left" in result.stderr and "--max-disk" in result.stderr
    assert result.stdout.endswith("early\nlate\n")


def test_someone_else_fills_the_disk_under_the_store_and_the_log(escrow, web):
    site = web.https()
    (escrow.workspace / "agent").write_text("""echo early > a; echo ready; read
        head -c 1M /dev/zero > b || echo "the write failed" >&2
        while :; do curl -s https://api.test/$((++n))/$(head -c 6000 /dev/urandom | base32 -w0); done""")
    flags = " ".join(f"'{flag}'" for flag in web.flags)
    result = with_small_disk(escrow, escrow.state, f"""
        coproc escrow run {flags} --allow api.test -- bash agent
        read <&${{COPROC[0]}}; {FILL.format(escrow.state)}; echo >&${{COPROC[1]}}; wait $!; echo code $?
        escrow status --json > ../status; escrow commit 2>&1 || echo refused; ls -A
        rm {escrow.state}/filler; escrow log --json --type request_start > ../started
        escrow commit; cat a""")
    assert result.stdout.startswith("code 125\n") and "refused\nagent\n" in result.stdout
    assert result.stdout.endswith("early\n") and '"a"' in (escrow.home / "status").read_text()
    assert "No space left on device. Nothing may happen unlogged" in result.stderr
    assert len(site.requests) <= len((escrow.home / "started").read_text().splitlines())


def test_a_full_store_stops_a_run_before_it_starts_and_can_be_cleared(escrow):
    result = with_small_disk(escrow, escrow.state, f"""
        escrow run -q -s one -- sh -c 'head -c 1M /dev/zero > a'; escrow run -q -s two -- cp /usr/bin/ls b
        {FILL.format(escrow.state)}; escrow run -- echo started; echo code $?
        escrow discard -s one > /dev/null; escrow rm --force two > /dev/null
        escrow run -q -- echo started""")
    assert result.stdout == "code 125\nstarted\n"
    assert "No space left on device" in result.stderr


def test_a_commit_to_a_full_workspace_changes_nothing_and_can_be_repeated(escrow):
    result = with_small_disk(escrow, escrow.workspace, """
        echo old > a; echo old > gone
        escrow run -q -- sh -c 'echo new > a; rm gone; head -c 2M /dev/zero > z'
        head -c 3M /dev/zero > filler; escrow commit; echo code $?; ls -A; cat a
        rm filler; escrow commit > /dev/null; ls -A; cat a""")
    assert result.stdout.split() == "code 1 a filler gone old a z new".split()
    assert "No space left on device" in result.stderr


def test_with_too_few_descriptors_a_run_says_so_wherever_it_stops(escrow, online, web):
    web.https()
    for count in [*range(5, 60), 255]:
        result = escrow.sh("echo started", preexec_fn=with_descriptors(count), code=125)
        assert result.stdout == "" and "open files" in result.stderr, count
    assert online("curl -sS https://api.test | tee file", preexec_fn=with_descriptors(256)) == "ok"


HOARDER = """
import errno, os, socket, sys
address, held = socket.gethostbyname("api.test"), []
try:
    while True: held.append(os.open(f"{os.getpid()}-{len(held)}", os.O_CREAT | os.O_WRONLY))
except OSError as error: print(errno.errorcode[error.errno], flush=True)
input()
client = socket.socket()
client.connect((address, 80))
client.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
print(client.recv(1000, socket.MSG_WAITALL)[-2:].decode(), flush=True)
input()
for _ in range(50): os.close(held.pop())  # not one alone, whose number escrow's own threads may take
os.open("afterwards", os.O_CREAT | os.O_WRONLY)
"""


def test_a_command_that_hoards_open_files_starves_nothing_else(escrow, web):
    web.http()
    run = escrow.start("run", *web.flags, "--allow=http://api.test", "--max-memory=1G",
                       "--", "python3", "-c", HOARDER, preexec_fn=with_descriptors(400))
    assert run.stdout.readline() == "ENFILE\n"
    escrow("checkpoint")
    run.stdin.write("\n")
    run.stdin.flush()
    assert run.stdout.readline() == "ok\n"
    errors = run.communicate("\n", timeout=TIMEOUT)[1]
    assert run.returncode == 0 and "afterwards" in escrow.changes(), errors


def test_a_run_whose_limits_cannot_be_kept_is_ended_and_says_why(escrow):
    run = escrow.start("run", "--", "bash", "-c", "touch new; echo ready; read")
    assert run.stdout.readline() == "ready\n"
    escrow.wait_for_event(type="create")  # the log has opened its files by then
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (4, 256))
    assert run.wait(TIMEOUT) == 125
    assert "limits could not be kept" in run.stderr.read() and escrow.changes() == {"new": "added"}


@pytest.mark.parametrize("fate", ["moved", "deleted"])
def test_the_workspace_goes_away_in_mid_run(escrow, fate):
    escrow.host("echo old > edited; echo old > other")
    run = escrow.start("run", "--commit", "--", "bash", "-c",
                       "echo new >> edited; echo new > added; echo ready; read; echo late > late; cat added")
    assert run.stdout.readline() == "ready\n"
    moved = escrow.workspace.rename(escrow.home / "moved")
    if fate == "deleted":
        shutil.rmtree(moved)
    output, errors = run.communicate("\n", timeout=TIMEOUT)
    assert (output, run.returncode) == ("new\n", 125)
    assert str(escrow.workspace) in errors and "move it back" in errors
    assert not escrow.workspace.exists()
    assert escrow("cat", "--workspace", escrow.workspace, "edited", cwd=escrow.home).stdout == "old\nnew\n"
    if fate == "moved":
        assert sorted(os.listdir(moved)) == ["edited", "other"]
        moved.rename(escrow.workspace)
        escrow("commit")
        assert escrow.host("cat edited added late").stdout == "old\nnew\nnew\nlate\n"


def race(escrow, *sessions):
    commits = [escrow.start("commit", "-s", name) for name in sessions]
    return [(*commit.communicate(timeout=TIMEOUT), commit.returncode) for commit in commits]


def test_two_commits_of_one_session_apply_it_once(escrow):
    escrow.host("for n in {1..150}; do echo old > $n; done")
    escrow.sh("for n in *; do echo new >> $n; done", "-s", "one")
    outcomes = race(escrow, "one", "one")
    assert sum("committed" in output for output, _, _ in outcomes) == 1
    assert all(code == 0 or "in use" in errors for _, errors, code in outcomes)
    assert [path.read_text() for path in escrow.workspace.iterdir()] == ["old\nnew\n"] * 150


@pytest.mark.parametrize("second, codes, texts", [
    ("$s/.*/two/", [0, 0], ["one\n2\n3\n4\ntwo\n"]),
    ("1s/.*/two/", [0, 3], ["one\n2\n3\n4\n5\n", "two\n2\n3\n4\n5\n"])], ids=["merging", "conflicting"])
def test_commits_of_two_sessions_take_turns(escrow, second, codes, texts):
    escrow.host("for n in {1..150}; do seq 5 > $n; done")
    escrow.sh("sed -i '1s/.*/one/' *", "-s", "one")
    escrow.sh(f"sed -i '{second}' *", "-s", "two")
    outcomes = race(escrow, "one", "two")
    assert any(code == 0 for _, _, code in outcomes), outcomes
    # The loser may have looked before the winner was done, and then it changes nothing.
    assert sorted(escrow("commit", "-s", name, code=None).returncode for name in ["one", "two"]) == codes
    assert [path.read_text() for path in escrow.workspace.iterdir()] in [[text] * 150 for text in texts]


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


@pytest.mark.parametrize("framing", [
    "Content-Length: 100\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    "Connection: close\r\n\r\nhalf"], ids=["length", "chunks", "until-close"])
def test_a_reset_or_a_forged_record_in_mid_body_never_looks_complete(escrow, online, web, framing):
    async def serve(reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        raw = writer.get_extra_info("socket")
        raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, b"/forged" in request)  # both come in one read
        writer.write(f"HTTP/1.1 200 OK\r\n{framing}".encode())
        if b"/forged" in request:
            os.write(raw.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32))
            raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
            return await asyncio.Event().wait()
        reset(writer)

    web.listen(serve, 443, tls=web.authority.server_context("api.test"))
    script = """for version in --http1.1 --http2; do for path in reset forged; do
                  curl -fs $version https://api.test/$path >/dev/null || echo failed; done; done"""
    assert online(script) == "failed\n" * 4
    assert [event["reason"] for event in escrow.log(type="request")] == ["upstream"] * 4


@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
def test_a_server_that_stalls_in_mid_body_holds_up_nothing_else(escrow, online, web, protocol):
    site = web.https(protocol)

    @site.at("/stall")
    async def stall(request):
        request.start(200, {"content-length": "100"})
        await request.write(b"half\n")
        await asyncio.Event().wait()

    script = "read -r line < <(curl -sN https://api.test/stall); echo $line; curl -s https://api.test/"
    assert online(script) == "half\nok"
    [event] = escrow.log(type="request", path="/stall")
    assert (event["reason"], event["received"]) == ("cancelled", 5)


def test_a_server_that_resets_in_mid_upload_is_named(escrow, online, web):
    async def serve(reader, writer):
        await reader.readexactly(100_000)
        reset(writer)

    web.listen(serve, 443, tls=web.authority.server_context("api.test"))
    assert "the request to api.test failed" in online("curl -s -H Expect: -T /dev/zero https://api.test/x")
    assert escrow.log(type="request")[0]["status"] == 502
