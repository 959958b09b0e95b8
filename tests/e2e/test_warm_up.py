"""The kernel's caches are filled ahead of the command, which must neither show in the log nor go stale."""
import os
from pathlib import Path

from support.escrow import wait_until
from support.shell import Shell


def watched_inodes(pid):
    inodes = set()
    for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            lines = entry.read_text().splitlines()
        except FileNotFoundError:
            continue
        inodes.update(int(line.split()[2][4:], 16) for line in lines if line.startswith("inotify"))
    return inodes


def test_the_warm_up_is_unlogged_and_passes_over_dependencies(escrow):
    escrow.host("mkdir -p a/b/c node_modules/d; echo old > a/b/file")
    run = escrow.start("run", "-q", "--", "bash", "-c", "read; ls a/b; cat a/b/file")
    wait_until(lambda: os.stat(escrow.workspace / "a/b/c").st_ino in watched_inodes(run.pid), "the warm-up")
    assert os.stat(escrow.workspace / "node_modules").st_ino not in watched_inodes(run.pid)

    escrow.host("echo longer > a/b/file")
    assert run.communicate("\n")[0] == "c\nfile\nlonger\n"
    reads = [(event["path"], Path(event["program"]).name) for event in escrow.log("--type", "read")
             if event["path"].startswith(str(escrow.workspace))]
    assert reads == [(f"{escrow.workspace}/a/b", "ls"), (f"{escrow.workspace}/a/b/file", "cat")]


def test_a_name_that_the_kernel_has_is_listed_as_what_it_has_become(escrow):
    escrow.host("touch name other")
    shell = Shell(escrow)
    assert shell("test -e name; find . -type f -name name") == "./name\n"
    escrow.host("rm name; mkdir name")
    shell.wait_for("find . -type d", ".\n./name\n")
