"""The command cannot tell the difference, and cannot outlive the run."""
import hashlib
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from support.escrow import BINARY, wait_until
from support.processes import descendants, is_alive


def test_arguments_arrive_untouched(escrow):
    words = ["", "two words", "--allow", "--", "*", "$HOME", "a\nb", "[a,b]", "\udcff"]
    assert escrow("run", "--", "printf", r"%s\0", *words).stdout.split("\0")[:-1] == words


@pytest.mark.parametrize("script, code", [("true", 0), ("exit 7", 7), ("kill -TERM $$", 143),
                                          ("kill -KILL $$", 137)])
def test_the_exit_code_is_the_commands(escrow, script, code):
    assert escrow.sh(script, code=None).returncode == code


def test_without_a_command_the_users_shell_runs(escrow):
    assert escrow("run", input="echo $0", env={"SHELL": "/bin/dash"}).stdout == "/bin/dash\n"


def test_user_directory_and_umask_are_the_same(escrow):
    (escrow.workspace / "sub").mkdir()
    options = {"cwd": escrow.workspace / "sub", "umask": 0o027}
    script = "id -u; id -g; id -un; pwd; umask; echo $HOME; uname -n"
    assert escrow.sh(script, "--workspace", "..", **options).stdout == escrow.host(script, **options).stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_command(escrow, number):
    script = (f"import os, signal as s; wanted = [{int(number)}]; s.pthread_sigmask(s.SIG_BLOCK, wanted);"
              "print('ready', flush=True); s.sigwait(wanted); os._exit(42)")
    run = escrow.start("run", "--", "python3", "-c", script)
    assert run.stdout.readline() == "ready\n"
    run.send_signal(number)
    assert run.wait() == 42


def test_standard_output_is_the_commands_alone(escrow):
    result = escrow.sh("echo out; echo err >&2; touch new")
    assert result.stdout == "out\n"
    assert result.stderr.startswith("err\nsession ")


def test_binary_data_passes_both_ways(escrow):
    data = random.Random(1).randbytes(3 << 20)
    result = escrow("run", "--", "cat", input=data, text=False, errors=None)
    assert hashlib.sha256(result.stdout).digest() == hashlib.sha256(data).digest()


def test_merged_streams_keep_their_order(escrow):
    script = "for i in $(seq 200); do echo o$i; echo e$i >&2; done"
    assert escrow.sh(script, "-q", stderr=subprocess.STDOUT).stdout == \
        escrow.host(script, stderr=subprocess.STDOUT).stdout


@pytest.mark.parametrize("feed", ["{} < list", "cat list | {}"])
def test_input_that_the_command_leaves_stays_for_the_next_program(escrow, feed):
    (escrow.workspace / "list").write_text("one\ntwo\nthree\n")
    group = f"{{ {BINARY} run -q -- true; {BINARY} run -q -- sh -c 'read x; echo got $x'; cat; }}"
    assert escrow.host(feed.format(group)).stdout == "got one\ntwo\nthree\n"


def test_a_reader_that_leaves_ends_the_command(escrow):
    result = escrow.host(f"{BINARY} run -q -- yes | head -1; echo ${{PIPESTATUS[0]}}")
    assert result.stdout == "y\n141\n"


def test_output_that_cannot_be_written_is_an_error(escrow):
    assert "No space left" in escrow.host(f"{BINARY} run -q -- echo hi > /dev/full", code=125).stderr


def test_closed_streams_do_no_harm(escrow):
    escrow.host(f"{BINARY} run -- sh -c 'echo x; echo y > new' <&- >&- 2>&-")
    assert escrow.changes() == {"new": "added"}


def test_no_other_descriptor_is_inherited(escrow):
    result = escrow.host(f"{BINARY} run -- ls /proc/self/fd 7</etc/passwd")
    assert result.stdout.split() == ["0", "1", "2", "3"]  # the last is ls's own


@pytest.mark.parametrize("ending", ["the command exits", "the supervisor is killed",
                                    "the supervisor is killed while init cannot notice"])
def test_no_process_outlives_the_run(escrow, ending):
    run = escrow.start("run", "--", "bash", "-c", "setsid nohup sleep 1000 &>/dev/null & echo ready; read")
    assert run.stdout.readline() == "ready\n"
    inside = descendants(run.pid)
    assert len(inside) >= 3
    if ending == "the command exits":
        run.communicate("\n")
        assert not any(map(is_alive, inside))
    else:
        if "init" in ending:
            os.kill(inside[1], signal.SIGSTOP)
        run.kill()
        wait_until(lambda: not any(map(is_alive, inside)), "every process to end")
    assert "fuse.escrow" not in Path("/proc/mounts").read_text()


def test_only_listed_variables_pass(escrow):
    outside = {"PRIVATE": "1", "NAMED": "2", "MY_A": "3", "LC_TIME": "C", "SSH_AUTH_SOCK": "/x"}
    output = escrow("run", "--env", "NAMED", "--env", "MY_*", "--env", "SET=a=b", "--", "env", env=outside)
    inside = dict(line.split("=", 1) for line in output.stdout.splitlines())
    assert {name: inside.get(name) for name in [*outside, "SET"]} == {
        "PRIVATE": None, "NAMED": "2", "MY_A": "3", "LC_TIME": "C", "SSH_AUTH_SOCK": None, "SET": "a=b"}


def test_init_gives_nothing_away(escrow):
    result = escrow.sh("cat /proc/1/cmdline /proc/1/environ; ls /proc/1/fd/", "--env", "X=made-up-value",
                       env={"PRIVATE": "made-up-value"}, code=2)
    assert "made-up-value" not in result.stdout


def test_on_the_host_the_command_is_never_root(escrow):
    inside, outside, count = escrow.sh("cat /proc/self/uid_map").stdout.split()
    assert (int(inside), count) == (os.geteuid(), "1")
    assert outside != "0"


def test_the_command_cannot_change_its_confinement(escrow):
    status = escrow.sh("cat /proc/self/status").stdout
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
    for attempt in ["mount -t tmpfs none /tmp", "umount /tmp", "/sbin/ip link set lo down", "hostname x"]:
        assert escrow.sh(attempt, code=None).returncode not in (0, 125, 127), attempt


def test_agents_can_nest_their_own_sandbox(escrow):
    escrow.sh('bwrap --unshare-all --ro-bind / / --bind "$PWD" "$PWD" --dev /dev --proc /proc touch nested')
    assert escrow.changes() == {"nested": "added"}
