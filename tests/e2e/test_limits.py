"""Limits on time, memory, processes and disk. Root gets control groups where the machine has them."""
import pytest

HOG = "python3 -c 'import time; kept = b\"x\" * ({} << 20); print(\"held\", flush=True); time.sleep({})'"
FORKER = """
import os, signal, subprocess, sys, time
started = 0
try:
    while started < 200:
        if os.fork() == 0:
            signal.pause()
        started += 1
except BlockingIOError:
    pass
print(started, flush=True)
sys.stdin.read()
"""


def limits(escrow):
    return [event["limit"] for event in escrow.log(type="limit")]


def test_time_sends_term_to_all_and_keeps_the_changes(escrow):
    script = ("(trap 'touch child; exit' TERM; sleep 100 & wait) &"
              "trap 'wait $!; touch parent; exit' TERM; wait")
    result = escrow.sh(script, "--max-time", "2s", code=124)
    assert escrow.changes() == {"child": "added", "parent": "added"}
    assert limits(escrow) == ["time"] and "--max-time" in result.stderr


def test_time_kills_what_ignores_term(escrow):
    escrow.sh("trap '' TERM; sleep 1000", "--max-time", "500ms", code=124)
    assert escrow.log(type="exit")[0]["code"] == 124


def test_a_run_within_its_limits_is_left_alone(escrow):
    escrow.sh(HOG.format(50, 0) + "; head -c 5M /dev/zero | tee /tmp/a > b", "--max-time=1h",
              "--max-memory=300M", "--max-processes=20", "--max-disk=12M")
    assert limits(escrow) == []


def test_memory_counts_all_processes_together(escrow):
    hog = HOG.format(300, 1000)  # more than init has under a sanitizer
    result = escrow.sh(f"{hog} & {hog} & wait -n; echo code $?", "--max-memory", "500M")
    assert "code 137" in result.stdout
    assert limits(escrow) == ["memory"] and "--max-memory" in result.stderr


def test_processes_are_capped(escrow):
    process = escrow.start("run", "--max-processes", "30", "--", "python3", "-c", FORKER)
    assert process.stdout.readline() == "29\n"
    escrow.wait_for_event(type="limit", limit="processes", value=30)
    assert "--max-processes" in process.communicate()[1]


@pytest.mark.parametrize("first, second",
                         [("a", "b"),
                          ("a", "/tmp/b"),
                          ("/tmp/a", "b"),
                          ("/dev/shm/a", "/run/b"),
                          ("~/a", "b")])
def test_the_store_and_tmp_share_the_disk_limit(escrow, first, second):
    result = escrow.sh(f"head -c 12M /dev/zero > {first} && ! head -c 12M /dev/zero > {second} &&"
                       f"cat {first} {second} | wc -c", "--max-disk", "20M")
    assert "No space left" in result.stderr and "--max-disk" in result.stderr
    assert 18 << 20 < int(result.stdout) <= 20 << 20
    assert limits(escrow) == ["disk"]


def test_freed_space_can_be_used_again(escrow):
    escrow.sh("set -e; for f in a /tmp/b c /tmp/d e; do head -c 15M /dev/zero > $f; rm $f; done;"
              "for i in 1 2 3 4; do head -c 15M /dev/zero > f; done; truncate -s 1T sparse; rm sparse",
              "--max-disk", "20M")
    assert limits(escrow) == []


@pytest.mark.parametrize("script", ["fallocate -l 30M big", "echo more >> large",
                                    "seq 20000 | xargs mkdir 2>&1 | tail -1 >&2"])
def test_every_way_to_take_space_is_limited(escrow, script):
    (escrow.workspace / "large").write_bytes(b"\0" * (3 << 20))
    assert "No space left" in escrow.sh(script, "--max-disk", "2M", "-q", code=None).stderr


def test_a_resumed_session_counts_what_it_holds(escrow):
    escrow.sh("head -c 15M /dev/zero > a", "--max-disk", "20M")
    assert "No space left" in escrow.sh("head -c 15M /dev/zero > b", "-c", code=1).stderr


REMAKE = """
import os, shutil
shutil.rmtree("build", ignore_errors=True)
os.mkdir("build")
for name in range(400):
    open(f"build/{name}", "wb").write(bytes(200_000))
"""


def test_files_that_a_resumed_session_removes_make_room_at_once(escrow):
    escrow("run", "--max-disk=80M", "--", "python3", "-BSc", REMAKE)
    escrow("run", "-c", "--", "python3", "-BSc", REMAKE)


def test_what_a_killed_run_had_removed_takes_no_room_in_the_next(escrow):
    run = escrow.start("run", "--max-disk=20M", "--", "bash", "-c",
                       "exec 3> held; rm held; head -c 15M /dev/zero >&3; echo; read")
    run.stdout.readline()
    run.kill()
    run.wait()
    escrow.sh("head -c 15M /dev/zero > a", "-c")


@pytest.mark.parametrize("flag",
                         ["--max-time=soon", "--max-memory=-1", "--max-disk=0", "--max-processes=1.5"])
def test_a_bad_limit_is_named(escrow, flag):
    assert flag.partition("=")[0] in escrow.sh("true", flag, code=125).stderr
