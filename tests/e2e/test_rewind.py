"""Rewinding everything or some paths, and what a rewind says that it cannot take back."""
import re

import pytest

from support.agents import run_as


@pytest.fixture(params=["stopped", "running"])
def inside(escrow, request):
    """Runs a script in the session `s`, and returns its output."""
    if request.param == "stopped":
        return lambda script: escrow.sh(script, "-q", "-s", "s").stdout
    escrow("start", "-s", "s")
    return lambda script: escrow("exec", "-s", "s", "--", "bash", "-c", script).stdout


def undo_of(result):
    return re.search(r"To take this back: escrow rewind (\S+)", result.stdout)[1]


def test_some_paths_go_back_and_the_others_stay(escrow, inside):
    escrow.host("mkdir -p src/deep; echo a > src/deep/a; echo b > src/b; echo notes > notes; echo old > old")
    inside("echo a1 > src/deep/a; echo first > made")
    escrow("checkpoint", "good")
    inside("rm -r src notes; echo second > made; echo late > late; mv old new")

    result = escrow("rewind", "good", "src/deep/a", "notes", "late", "old")
    assert "restored  notes" in result.stdout and "removed   late" in result.stdout
    assert inside("echo more >> new; cat src/deep/a notes made old new; ls . src").split() == \
        "a1 notes second old old more .: made new notes old src src: deep".split()
    assert escrow.changes() == {"src/deep/a": "modified", "src/b": "deleted", "made": "added", "new": "added"}
    assert escrow.log(type="rewind")[0]["paths"][1] == str(escrow.workspace / "notes")

    assert "nothing has changed at" in escrow("rewind", "good", "made", "typo", code=2).stderr
    escrow("rewind", undo_of(result))
    assert inside("ls; cat made new").split() == "late made new second old".split()


def test_git_goes_back_whole_and_only_if_it_is_named(escrow, inside):
    escrow.host("git init -q; echo 0 > file; git add .; git commit -qm zero")
    inside("echo 1 > file; git commit -qam one")
    escrow("checkpoint", "one")
    inside("echo 2 > file; git commit -qam two; git checkout -qb other")
    state = "git log --format=%s; git branch --show-current; git status --short; git fsck"

    escrow("rewind", "one", "file")
    assert inside(state).split() == "two one zero other M file".split()
    assert "git's branches" in escrow("rewind", "one", ".git/HEAD").stdout
    assert inside(state).split() == "one zero main".split()
    escrow("commit", "--accept-risky")
    assert escrow.host(state).stdout.split() == "one zero main".split()


def test_what_was_built_from_a_rewound_file_is_built_again(escrow, inside):
    escrow.host("echo 0 > a; echo 0 > b; printf '%%.out: %%\\n\\tcp $< $@' > Makefile")
    inside("echo 1 > a")
    escrow("checkpoint", "one")
    inside("echo 2 | tee a b; make a.out b.out")
    escrow("rewind", "one", "a", "b")
    assert inside("make -s a.out b.out; cat a.out b.out").split() == ["1", "0"]
    assert escrow.changes() == {"a": "modified", "a.out": "added", "b.out": "added"}
    escrow("commit")
    assert escrow.host("cat a b").stdout.split() == ["1", "0"]


def test_a_rewind_is_taken_back_after_a_commit(escrow, inside):
    escrow.host("git init -q; echo 0 > file; git add .; git commit -qm zero")
    inside("echo 1 > file; git commit -qam one")
    escrow("checkpoint", "one")
    inside("echo 2 > file; git commit -qam two; echo loose > untracked")
    undo = undo_of(escrow("rewind", "one"))
    escrow("commit", "--accept-risky")

    assert re.search(r"Committed since.*\n +\.git\n +file\n", escrow("rewind", undo).stdout)
    state = "cat file; git log --format=%s; git status --short"
    assert inside(state).split() == "2 two one zero ?? untracked".split()
    escrow("commit", "--accept-risky")
    assert escrow.host(state).stdout.split() == "2 two one zero ?? untracked".split()


def test_taking_a_rewind_back_leaves_the_persons_later_git_commit(escrow, inside):
    escrow.host("git init -q; echo 0 > file; git add .; git commit -qm zero")
    inside("echo 1 > file; git commit -qam one")
    escrow("checkpoint", "one")
    inside("echo 2 > file; git commit -qam two")
    undo = undo_of(escrow("rewind", "one"))
    escrow("commit")
    escrow.host("touch mine; git add mine; git commit -qm mine")
    escrow("rewind", undo)
    assert "refs/escrow/s/main" in escrow("commit").stdout
    assert escrow.host("git log --format=%s; git status -s").stdout.split() == "mine one zero M file".split()


def test_it_names_the_requests_that_were_sent_since(escrow, web):
    web.https()
    flags = ["-q", "-s", "s", *web.flags, "--allow=api.test"]
    escrow.sh("curl -s -d x https://api.test/early", *flags)
    escrow("checkpoint", "good")
    escrow.sh("touch file; curl -s -d x https://{api,api,other}.test/order", *flags)
    said = escrow("rewind", "good").stdout
    assert re.search(r"cannot be taken back:\n +POST \S+/order  2 requests\n  What you left", said), said


def test_the_agent_is_told_once_of_a_rewind_also_in_a_fork(escrow):
    def told(session):
        return run_as(escrow, "claude", "sh /etc/escrow/prompt-hook UserPromptSubmit", "-s", session).stdout

    escrow.sh("touch a", "-s", "s")
    escrow.sh("touch b", "-s", "s")
    escrow("rewind", "turn-2")
    assert told("s") == ""
    escrow("rewind", "turn-1", "b")
    assert re.search(r"Rewound: .+b.+ went back to the checkpoint .+turn-1", told("s"))
    escrow("comment", "a", "Still to do")
    escrow("fork", "early", "--from=turn-0")
    news = told("early")
    assert "Still to do" in news and "turn-0" in news and "turn-1" not in news


def test_appends_after_checkpoints_share_one_file(escrow, inside):
    inside("head -c 5000000 /dev/zero > log")
    for number in range(6):
        escrow("checkpoint", f"c{number}")
        inside(f"echo {number} >> log")
    assert int(escrow.host(f"du -sm {escrow.state}").stdout.split()[0]) < 8
    assert escrow("diff", "--since", "c5", "--name-status").stdout.split() == ["M", "log"]
    escrow("rewind", "c2")
    assert inside("echo x >> log; tr -d '\\0' < log").split() == ["0", "1", "x"]
    escrow("rewind", "c4")
    escrow("commit", "--accept-risky")
    assert escrow.host("tr -d '\\0' < log").stdout.split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("committed", [["old", "new"], ["old/file"]])
def test_a_renamed_folder_does_not_show_what_was_committed_under_its_old_name(escrow, committed):
    escrow.host("mkdir old; echo first > old/file")
    escrow.sh("mv old new; mkdir old; echo second | tee old/file > old/more; touch staying")
    escrow("checkpoint", "renamed")
    escrow("commit", *committed)
    escrow("rewind", "renamed")
    escrow("commit")
    assert escrow.host("grep -r . | sort").stdout == "new/file:first\nold/file:second\nold/more:second\n"
