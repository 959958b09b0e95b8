"""Each mistake earns one message with the remedy, and the command never starts."""
import json

import pytest

from support.escrow import BINARY


def assert_refused(escrow, result, *words):
    assert result.stdout == ""
    message, = result.stderr.splitlines()
    assert message.startswith("escrow: ") and all(word in message for word in words), message
    assert list(escrow.state.glob("workspaces/*/*")) == []


@pytest.mark.parametrize("flags, words", [
    (["--alow", "a.test"], ["--alow", "did you mean --allow"]),
    (["--allow", "a..test"], ["--allow", "a..test"]),
    (["--secret", "UNSET@a.test"], ["UNSET"]),
    (["--secret", "NO_HOST"], ["--secret"]),
    (["--ca", "absent.pem"], ["absent.pem"]),
    (["--read", "absent"], ["--read", "absent"]),
    (["--read", "/proc"], ["--read", "its own"]),
    (["--read", "~/.local/state/escrow"], ["own state"]),
    (["--hide", "~/project"], ["the workspace itself"]),
    (["--workspace", "absent"], ["--workspace", "absent"]),
    (["--profile", "nonesuch"], ["aider, claude, claude-agent-acp, codex"]),
    (["-s", "../up"], ["cannot name a session"]),
    (["-c"], ["no session to resume"]),
    (["--commit", "--discard"], ["not both"]),
])
def test_a_bad_flag(escrow, flags, words):
    assert_refused(escrow, escrow.sh("echo started", *flags, code=125), *words)


def test_a_missing_command(escrow):
    assert_refused(escrow, escrow("run", "--", "none-such", code=127), "none-such", "PATH")


def test_a_command_that_is_not_executable(escrow):
    (escrow.workspace / "script").write_text("echo started")
    assert_refused(escrow, escrow("run", "--", "./script", code=126), "./script", "Permission denied")


def in_own_namespaces(escrow, preparation, arguments, code):
    run = f"exec unshare --map-user=1000 --map-group=1000 {BINARY} {arguments}"
    return escrow.host(f"unshare --map-root-user --mount sh -c '{preparation} && {run}'", code=code)


@pytest.mark.parametrize("preparation, check, words", [
    ("touch ../null && mount --bind /dev/null ../null && mount -t tmpfs none /dev && "
     "touch /dev/null && mount --bind ../null /dev/null", "fuse device", ["/dev/fuse", "modprobe fuse"]),
    # The limit belongs to the test's own namespace, and leaves room for the second `unshare` alone.
    ("echo 1 > /proc/sys/user/max_user_namespaces", "user namespaces", ["/proc/sys/user"]),
    ("mount --bind /dev/null /proc/uptime", "private /proc", ["systempaths=unconfined"]),
    ("mount --bind /dev/null /dev/fuse", "fuse mount", ["the real device"])])
def test_a_machine_that_lacks_something(escrow, preparation, check, words):
    assert_refused(escrow, in_own_namespaces(escrow, preparation, "run -- echo started", 125), *words)
    report = json.loads(in_own_namespaces(escrow, preparation, "doctor --json", 1).stdout)
    failed, = [each for each in report["checks"] if each["status"] == "failed"]
    assert not report["ready"] and failed["check"] == check
    assert all(word in failed["detail"] for word in words)


def test_without_vectorscan_doctor_fails_and_no_request_leaves_unsearched(escrow, web):
    without = "mount --bind /dev/null /usr/lib/*/libhs.so.5"
    assert "libraries: cannot load libhs.so.5" in in_own_namespaces(escrow, without, "doctor", 1).stdout
    site = web.http()
    escrow.host("seq 20000 > body")
    post = (f"run {' '.join(map(str, web.flags))} --allow=http://api.test -- "
            "curl -fs --data-binary @body http://api.test/")
    assert in_own_namespaces(escrow, without, post, None).returncode != 0
    assert site.requests == []
    in_own_namespaces(escrow, "true", post, 0)
    assert len(site.requests) == 1


def test_doctor_finds_this_machine_ready_and_leaves_nothing(escrow):
    assert "ok      whole run" in escrow("doctor").stdout
    assert list(escrow.state.iterdir()) == []
    assert f'profile escrow "{BINARY.resolve()}"' in escrow("doctor", "--apparmor").stdout


@pytest.mark.parametrize("arguments, code, word", [
    (["comit"], 2, "did you mean commit"), (["status", "--jsn"], 2, "did you mean --json"),
    (["status", "name"], 2, "-s"), (["cat"], 2, "path"), (["status"], 1, "escrow run"),
    (["diff", "-s", "absent"], 1, "escrow ls"), (["-s", "name", "status"], 2, "the verb comes first")])
def test_other_verbs(escrow, arguments, code, word):
    assert_refused(escrow, escrow(*arguments, code=code), word)


def test_a_mistyped_flags_value_is_not_repeated(escrow):
    assert "made-up" not in escrow.sh("true", "--evn=KEY=made-up", code=125).stderr


def test_help_and_version(escrow):
    assert "commit" in escrow("--help").stdout
    assert "--allow RULE" in escrow("run", "--help").stdout
    assert escrow("--version").stdout.startswith("escrow 0.")
