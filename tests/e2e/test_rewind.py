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


@pytest.mark.parametrize("later", ["true", "touch b", "echo later > b", "rm b"])
def test_a_renamed_file_comes_back_after_another_was_committed_under_its_old_name(escrow, inside, later):
    escrow.host("echo first > a")
    inside("mv a b")
    escrow("checkpoint", "renamed")
    inside("echo second > a")
    escrow("commit", "a")
    assert "first" not in escrow("diff", "--since", "renamed").stdout
    inside(f"{later}; touch other")
    escrow("commit", "other")
    escrow("rewind", "renamed")
    assert inside("cat b") == "first\n"


def test_the_persons_new_folder_is_not_the_one_whose_rename_was_committed(escrow, inside):
    escrow.host("mkdir old; echo first > old/file")
    inside("mv old new; touch staying")
    escrow("checkpoint", "renamed")
    escrow("commit", "new")
    escrow.host("mkdir old; touch old/mine")
    escrow("rewind", "renamed")
    assert escrow.changes() == {"staying": "added"}


def test_a_discarded_rename_outlasts_a_commit_of_its_file(escrow, inside):
    escrow.host("echo first > a")
    inside("mv a b; echo second > a")
    escrow("discard")
    inside("echo more >> a")
    escrow("commit")
    escrow("rewind", "discarded")
    assert inside("cat a b") == "second\nfirst\n"


def test_a_masked_file_that_a_commit_displaced_never_shows_its_value(escrow, inside):
    escrow.host("mkdir old; echo API_KEY=sk-live-8f3a9c1d7e5b2046aa19 > old/.env")
    inside("mv old new")
    escrow("checkpoint", "renamed")
    inside("rm -r new; touch staying")
    escrow("commit", "--accept-risky", "old")
    escrow("rewind", "renamed")
    assert "8f3a9c1d7e5b" not in inside("grep -r . .; true") + escrow("diff", "new", code=None).stdout


@pytest.mark.parametrize("more", ["", "more\n"])
def test_a_checkpoint_between_a_commit_and_its_undo_has_that_commits_work(escrow, inside, more):
    escrow.host("git init -q; seq 3 > a; git add .; git commit -qm base")
    inside("echo work >> a; git commit -qam work")
    escrow("commit", "a", ".git")
    inside(f"printf '{more}' >> a")
    escrow("checkpoint", "committed")
    escrow("discard", "a", code=None)
    escrow("undo")
    escrow("rewind", "committed")
    escrow("commit")
    assert escrow.host("git log --format=%s; tail -n +4 a").stdout == "work\nbase\nwork\n" + more


def test_a_renamed_masked_file_keeps_its_value_through_an_undo_and_a_rewind(escrow, inside):
    escrow.host("echo API_KEY=sk-live-8f3a9c1d7e5b2046aa19 > .env")
    inside("echo DEBUG=1 >> .env")
    escrow("commit", "--accept-risky")
    inside("mv .env moved")
    for verb in ["discard"], ["undo"], ["rewind", "discarded"]:
        escrow(*verb)
    escrow("commit", "--accept-risky", code=None)
    assert "sk-live-8f3a9c1d7e5b2046aa19" in escrow.host("grep -rh API_KEY .").stdout


def test_an_import_has_a_checkpoints_renames_as_they_were(escrow, inside):
    escrow.host("echo A > a; echo B > b")
    inside("mv a t; mv b a; mv t b; touch staying")
    escrow("checkpoint", "swapped")
    escrow("commit", "a")
    escrow("export", escrow.home / "work")
    escrow("import", "-s", "copy", escrow.home / "work")
    escrow("rewind", "-s", "copy", "swapped")
    assert escrow.sh("cat a b", "-s", "copy").stdout == "B\nA\n"


@pytest.mark.parametrize("committed", [["old", "new"], ["old/file"]])
def test_a_renamed_folder_does_not_show_what_was_committed_under_its_old_name(escrow, committed):
    escrow.host("mkdir old; echo first > old/file")
    escrow.sh("mv old new; mkdir old; echo second | tee old/file > old/more; touch staying")
    escrow("checkpoint", "renamed")
    escrow("commit", *committed)
    escrow("rewind", "renamed")
    escrow("commit")
    assert escrow.host("grep -r . | sort").stdout == "new/file:first\nold/file:second\nold/more:second\n"
