"""Ports, sockets and paths, given to `run` or granted while the session runs."""
import contextlib
import re
import socket
import threading
import urllib.request
from pathlib import Path

import pytest

from support import inotify
from support.escrow import BINARY, TIMEOUT, wait_until
from support.gates import finish, go_on, start
from support.live import job

SERVE = "echo {} > /tmp/name; echo ready; exec python3 -m http.server -d /tmp 3000 &> /dev/null"
FETCH = """import socket, sys
peer = socket.socket(socket.AF_UNIX)
peer.connect(sys.argv[1])
print(peer.recv(9).decode())"""


def inside(escrow, script, code=0):
    return escrow("exec", "--", "bash", "-c", script, code=code).stdout


def get(port):
    return urllib.request.urlopen(f"http://localhost:{port}/name", timeout=TIMEOUT).read().decode()


def listening(escrow, *flags):
    return wait_until(lambda: escrow.status(*flags)["listening"], "a listener")


@contextlib.contextmanager
def greeter(family, address):
    """A server that says hello."""
    with socket.socket(family) as server:
        server.bind(address)
        server.listen()

        def serve():
            with contextlib.suppress(OSError):
                while True:
                    with server.accept()[0] as peer:
                        peer.sendall(b"hello")

        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()
        server.shutdown(socket.SHUT_RDWR)


def test_a_listener_is_named_then_published_then_taken_back(escrow, live):
    assert escrow.status()["listening"] == []
    job(escrow, SERVE.format("one"))
    fix = f"escrow allow -s {live} --publish 3000"
    assert listening(escrow) == [{"port": 3000, "fix": fix}] and fix in escrow("status").stdout
    assert "http://localhost:3000" in escrow(*fix.split()[1:]).stdout
    assert get(3000) == "one\n"
    assert listening(escrow) == [{"port": 3000, "host_port": 3000, "url": "http://localhost:3000"}]
    with socket.create_connection(("localhost", 3000), TIMEOUT) as held:
        wait_until(lambda: len(escrow.log(type="connect_start")) == 2, "the second connection")
        escrow("allow", "--revoke", "--publish", "3000")
        assert held.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("localhost", 3000))
    assert [(event["publish"], event.get("revoked")) for event in escrow.log(type="rule")] == \
        [("3000", None), ("3000", True)]


def test_two_sessions_each_publish_their_port_3000(escrow):
    run = start(escrow, SERVE.format("one"), "-s", "one", "--publish=0:3000")
    picked = int(re.search(r"port 3000 is at http://localhost:(\d+)", run.stderr.readline())[1])
    escrow("start", "-s", "two", "--publish=8123:3000")
    job(escrow, SERVE.format("two"), "-s", "two")
    assert [listening(escrow, "-s", name)[0]["host_port"] for name in ("one", "two")] == [picked, 8123]
    assert (get(picked), get(8123)) == ("one\n", "two\n")
    assert "0:3000 picks a free one" in escrow("allow", "-s", "one", "--publish=8123:3000", code=1).stderr
    assert escrow.status("-s", "one")["published"] == [{"port": 3000, "host_port": picked}]
    assert get(picked) == "one\n" and not escrow.log("-s", "one", type="rule")


def test_a_forwarded_port_is_not_taken_for_a_listener_and_lasts_for_later_runs(escrow, live):
    with greeter(socket.AF_INET, ("127.0.0.1", 0)) as (_, port):
        script = f"cat < /dev/tcp/127.0.0.1/{port}"
        inside(escrow, script, code=1)
        escrow("allow", f"--forward={port}")
        assert inside(escrow, script) == "hello" and escrow.status()["listening"] == []
        escrow("stop")
        assert inside(escrow, script) == "hello"
        escrow("allow", "--revoke", f"--forward={port}")
        inside(escrow, script, code=1)


@pytest.mark.parametrize("place", ["db.sock", "home/.db/db.sock", "home/project/tmp/db.sock"])
@pytest.mark.parametrize("at_start", [True, False])
def test_a_unix_socket_is_forwarded_at_its_own_path(escrow, place, at_start):
    path = escrow.directory / place
    path.parent.mkdir(exist_ok=True)
    fetch = ["exec", "--", "python3", "-c", FETCH, path]
    with greeter(socket.AF_UNIX, str(path)):
        escrow("start", *[f"--forward={path}"] * at_start)
        if not at_start:
            escrow(*fetch, code=1)
            escrow("allow", f"--forward={path}")
        assert escrow(*fetch).stdout == "hello\n"
        assert escrow.wait_for_event(type="connect_start", rule=f"forward {path}")["by"] == "person"
        escrow("stop")
        assert escrow(*fetch).stdout == "hello\n" and escrow.changes() == {}
        escrow("start", "-c")
        escrow("allow", "--revoke", f"--forward={path}")
        escrow(*fetch, code=1)
        assert path.is_socket() and escrow.changes() == {}


def test_a_socket_is_forwarded_after_a_watcher_has_heard_of_an_edit(escrow):
    program = Path(inotify.__file__).read_text()
    events = inotify.Events(escrow.start("run", "--", "python3", "-c", program, "."))
    escrow.host("touch before")
    events.until("create before")
    path = escrow.home / ".db/db.sock"
    path.parent.mkdir()
    with greeter(socket.AF_UNIX, str(path)):
        escrow("allow", f"--forward={path}")
        assert escrow("exec", "--", "python3", "-c", FETCH, path).stdout == "hello\n"
    escrow.host("touch after")
    events.until("create after")
    assert f"it used {path} (1 connection)" in escrow("status").stdout
    assert escrow.changes() == {}


def test_what_is_named_as_withheld_can_be_allowed_and_is_then_no_longer_named(escrow, live):
    escrow.host("mkdir ~/data")
    with greeter(socket.AF_INET, ("127.0.0.1", 0)) as (_, port), \
            greeter(socket.AF_UNIX, str(escrow.home / "db.sock")):
        inside(escrow, f"cat < /dev/tcp/127.0.0.1/{port}; test -e ~/data; test -S ~/db.sock", code=1)

        def fixes():
            return {each["fix"] for each in escrow.status("--withheld")["withheld"] if each["likely"]}

        wanted = {f"--forward {port}", "--forward ~/db.sock", "--read ~/data"}
        wait_until(lambda: fixes() == wanted, "the three causes")
        escrow.host(f"{BINARY} allow {' '.join(wanted)}")
        assert fixes() == set()


def test_a_published_port_is_not_taken_for_a_service_outside(escrow):
    escrow("start", "--publish=3000")
    with contextlib.suppress(ConnectionResetError):
        with socket.create_connection(("localhost", 3000), TIMEOUT) as early:
            assert early.recv(1) == b""
    escrow("stop")
    assert escrow.log(type="closed_port") == []
    with socket.create_server(("127.0.0.1", 3000)):
        assert "escrow allow --revoke --publish 3000" in escrow("start", "-c", code=1).stderr


@pytest.mark.parametrize("place", ["data", "home/data", "home/.config/tool/data"])
def test_a_path_is_shown_and_taken_back_under_a_running_command(escrow, place):
    data = escrow.directory / place
    data.mkdir(parents=True)
    (data / "rows").write_text("rows\n")
    (data / ".env").write_text("API_KEY=sk-0123456789abcdefghijklmnop\n")
    run = start(escrow, f"while cat {data}/rows 2> /dev/null || echo absent; read; do :; done")

    def look():
        go_on(run)
        return run.stdout.readline()

    assert run.stdout.readline() == "absent\n"
    escrow("allow", f"--read={data}")
    assert look() == "rows\n"
    assert "0123456789abcdef" not in inside(escrow, f"cat {data}/.env; ! touch {data}/new")
    assert escrow("cat", data / "rows").stdout == "rows\n"
    escrow("allow", "--revoke", f"--read={data}")
    assert look() == "absent\n"
    finish(run)


def test_one_file_and_a_folder_above_the_workspace_can_be_shown(escrow):
    for path in escrow.home / "notes", escrow.directory / "file":
        path.write_text("seen\n")
    run = start(escrow, "echo ready; read; echo new > new; cat new; pwd -P; ls ..")
    run.stdout.readline()
    escrow("allow", f"--read={escrow.directory}/file", f"--read={escrow.home}")
    assert inside(escrow, f"cat ~/notes {escrow.directory}/file; ! test -e {escrow.state}") == "seen\nseen\n"
    escrow("allow", "--revoke", f"--read={escrow.home}")
    go_on(run)
    assert finish(run) == f"new\n{escrow.workspace}\nproject\n" and escrow.changes() == {"new": "added"}


def test_a_network_rule_is_taken_back(escrow, web):
    web.https()
    escrow("start", *web.flags, "--allow=api.test")
    fetch = "curl -so /dev/null -w '%{http_code}' https://api.test/; true"
    assert inside(escrow, fetch) == "200"
    escrow("allow", "--revoke", "api.test")
    assert inside(escrow, fetch) != "200"
    escrow("allow", "api.test")
    assert inside(escrow, fetch) == "200"
    escrow("allow", "--revoke", "api.test")
    assert inside(escrow, fetch) != "200"


@pytest.mark.parametrize("running", [True, False])
def test_a_bad_grant_is_refused_and_changes_nothing(escrow, running):
    (escrow.workspace / "plain").touch()
    escrow("start", "--forward=5000")
    if not running:
        escrow("stop")
    [stored] = escrow.state.glob("workspaces/*/*/session.json")
    before = stored.read_text()
    for flags, words in [
            (["--publish=web"], "not a port"), (["--publish=0"], "not a port"),
            (["--publish=1:2:3"], "not a port"),
            (["--publish=5000:80"], "both forwarded and published"), (["--read=missing"], "cannot find"),
            ([f"--read={escrow.state}"], "own state"), ([f"--forward={stored.parent}/control"], "own state"),
            (["--forward=./plain"], "not a socket"), (["--revoke", "--read=/usr"], "not among"),
            (["--hide=plain"], "give it to run"), (["--revoke", "--scratch=plain"], "not among"),
            (["--publish=3000", "not a rule"], ""), ([], "give a rule")]:
        assert words in escrow("allow", *flags, code=2).stderr
    assert stored.read_text() == before


@pytest.mark.parametrize("flag", ["--read", "--hide"])
@pytest.mark.parametrize("change, name", [("touch new", "new"), ("rm old", "old"), ("chmod +x old", "old"),
                                          ("ln -s old link", "link"), ("mkdir empty", "empty")])
def test_changes_that_a_later_rule_covers_are_named_and_never_dropped_in_silence(escrow, flag, change, name):
    escrow.host("mkdir src; touch src/old src/same")
    escrow.sh(f"cd src; touch same; {change}", "-s", "work")
    staged = escrow.changes()
    escrow.sh("true", "-s", "work", flag, "src")
    assert f"covered: src/{name}" in escrow("status").stdout
    assert escrow.status()["covered"] == [f"src/{name}"]
    assert "has 1 change staged" in escrow("rm", "work", code=3).stderr
    assert "left out: 1 change" in escrow("export", escrow.directory / "export").stderr
    assert "1 change" in escrow("discard").stdout
    escrow("allow", "--revoke", flag, "src")
    escrow("exec", "--", "true")
    escrow("rewind", "discarded")
    assert escrow.changes() == staged


@pytest.mark.parametrize("flag, is_forked", [("--read", False), ("--hide", False), ("--scratch", False),
                                             ("--read", True), ("--hide", True)])
@pytest.mark.parametrize("name", ["file", "folder"])
def test_a_rename_whose_new_name_a_later_rule_covers_does_not_commit_as_a_deletion(
        escrow, flag, name, is_forked):
    escrow.host("mkdir src folder; echo text | tee file > folder/inner; git init -q; git add .")
    escrow.host("git commit -qm base")
    escrow.sh(f"mv {name} src", "-s", "work")
    if is_forked:
        escrow("fork", "other")
    escrow.sh("true", "-s", "work", flag, "src")
    assert "a later rule covers" in escrow("commit", "-s", "work", "--on-conflict=agent", code=3).stderr
    export = escrow.directory / "work.tar.zst"
    assert "a later rule covers" in escrow("export", "-s", "work", export, code=1).stderr
    assert not export.exists()
    assert "a later rule covers" in escrow("commit", "-s", "work", "--branch=agent", code=1).stderr
    escrow("allow", "--revoke", flag, "src")
    escrow("exec", "--", "true")
    escrow("commit", "-s", "work")
    assert escrow.host("grep -rh . src").stdout == "text\n"
    assert not (escrow.workspace / name).exists()


def test_a_rename_whose_old_name_a_later_rule_covers_does_not_blame_the_person(escrow):
    escrow.host("mkdir src; echo text > src/file")
    escrow.sh("mv src/file moved", "-s", "work")
    escrow.sh("true", "-s", "work", "--read", "src")
    assert "that half of the rename is not staged" in escrow("commit", code=3).stderr


def test_no_checkpoint_of_an_export_has_a_covered_rename_as_a_deletion(escrow):
    escrow.host("mkdir src; echo text > file")
    escrow.sh("mv file src; echo new > new", "-s", "work")
    escrow("checkpoint", "moved")
    escrow.sh("true", "-s", "work", "--hide", "src")
    escrow("discard", "file")
    escrow("export", escrow.directory / "work.tar.zst")
    escrow("import", "-s", "copy", escrow.directory / "work.tar.zst")
    escrow("rewind", "-s", "copy", "moved")
    assert escrow.changes("-s", "copy") == {"new": "added"}


@pytest.mark.parametrize("flag", ["--read", "--hide", "--scratch"])
@pytest.mark.parametrize("folder", [".", "app"])
def test_revoking_a_later_rule_brings_back_the_changes_that_it_covered(escrow, flag, folder):
    here = escrow.workspace / folder
    escrow.host(f"mkdir -p {folder}/src/lib; cd {folder}/src/lib; echo old | tee edited > deleted")
    escrow.sh(f"cd {folder}/src/lib; echo new | tee edited > added; rm deleted; touch ~/project/other",
              "-s", "work")
    staged = escrow.changes()
    escrow("start", "-s", "work", "--workspace", escrow.workspace, flag, "src/lib", cwd=here)
    assert escrow.changes() == {"other": "added"}
    if flag != "--read":
        assert "stop it first" in escrow("allow", "--revoke", flag, "src/lib", cwd=here, code=1).stderr
    escrow("stop")
    escrow("commit")
    revoked = escrow("allow", "--revoke", flag, "src/lib", cwd=here).stdout
    assert "escrow exec -s work -- true" in revoked
    if (flag, folder) == ("--hide", "app"):
        assert f"It still has --hide {here}/src/lib" in revoked
        escrow("allow", "--revoke", "--hide", here / "src/lib")
    assert escrow.log(type="rule", revoked=True)[0][flag[2:]].endswith("src/lib")
    escrow("exec", "-s", "work", "--", "true")
    assert {**escrow.changes(), "other": "added"} == staged
    escrow("commit")
    assert escrow.host(f"cd {folder}/src/lib; grep . *").stdout == "added:new\nedited:new\n"


def test_revoking_a_hide_leaves_one_that_ends_alike(escrow):
    escrow.host("mkdir -p conf prod/conf; echo dev > conf/key; echo prod > prod/conf/key")
    escrow.sh("true", "--hide", "conf/key", "--hide", "./prod/conf/key")
    escrow("allow", "--revoke", "--hide", "conf/key")
    assert "not among" in escrow("allow", "--revoke", "--hide", "conf/key", code=2).stderr
    assert escrow("exec", "--", "cat", "conf/key", "prod/conf/key", code=1).stdout == "dev\n"
