"""The host gets a rename that a session has staged: from a fork's commit, from a branch, or by hand."""
import pytest

from support.escrow import wait_until
from support.live import job

FILES = """mkdir -p lib/sub left right; ln -s x lib/link; echo API_TOKEN=a-real-value-0123456789 > lib/.env
    for f in a lib/x lib/y lib/sub/z over target left/l right/r; do echo was-$f > $f; done
    git init -q; echo .env > .git/info/exclude; git add .; git commit -qm old"""
RENAMES = """mv a b; mv over target; touch lib/sub/z; mv lib/y lib/y2; mv lib src
    mv left swap; mv right left; mv swap right"""
RENAMED = ["b:was-a", "left/r:was-right/r", "right/l:was-left/l", "src/link:was-lib/x",
           "src/sub/z:was-lib/sub/z", "src/x:was-lib/x", "src/y2:was-lib/y", "target:was-over"]
LIST = "grep -R --exclude=.env . * | sort"


def inside(escrow, script, session="work"):
    return escrow("exec", "-s", session, "--", "bash", "-c", script).stdout.split()


def await_files(escrow, expected, session="work"):
    script = LIST.replace("-R", "-Rs")
    wait_until(lambda: inside(escrow, script, session) == expected, lambda: inside(escrow, script, session))


@pytest.fixture(params=[False, True], ids=["stopped", "running"])
def work(escrow, request):
    escrow.host(FILES)
    escrow.sh(RENAMES, "-s", "work")
    if request.param:
        escrow("start", "-s", "work")
    assert inside(escrow, LIST) == RENAMED
    return escrow


@pytest.mark.parametrize("committer, other", [("work", "fork"), ("fork", "work")])
@pytest.mark.parametrize("start", [[], ["--from", "mark"]], ids=["now", "checkpoint"])
def test_a_session_keeps_the_files_whose_rename_a_relative_commits_and_undoes(work, committer, other, start):
    staged = work.changes("-s", "work")
    work("checkpoint", "mark")
    work("fork", "fork", *start)
    assert work.changes("-s", "work") == work.changes("-s", "fork") == staged
    inode = work.host("stat -c %i a").stdout
    work("commit", "-s", committer, "--accept-risky")
    assert work.host("stat -c %i b").stdout == inode
    assert "a-real-value" in (work.workspace / "src/.env").read_text()
    await_files(work, RENAMED, other)
    assert work.changes("-s", other) == {}

    work("undo", "-s", committer)
    await_files(work, RENAMED, other)
    work("commit", "-s", other, "--accept-risky")
    assert work.host(LIST).stdout.split() == RENAMED
    assert "a-real-value" in (work.workspace / "src/.env").read_text()


@pytest.mark.parametrize("verb", ["commit", "discard"])
def test_the_copies_outlast_a_decision_on_another_path(work, verb):
    work("fork", "fork")
    inside(work, "echo new > new")
    work(verb, "-s", "work", "new")
    work.host("rm -f new")
    work("commit", "-s", "fork", "--accept-risky")
    await_files(work, RENAMED)


def test_a_fork_leaves_the_running_command_its_files_and_shares_no_later_write(escrow):
    escrow.host(FILES)
    escrow("start", "-s", "work")
    writer = job(escrow, f"""{RENAMES}; cd src/sub; exec 3>> z; before=$(stat -c '%i %y' . z ../x); echo ready
        read; [ "$before" = "$(stat -c '%i %y' . z ../x)" ] && echo late >&3 && echo late >> ../x""")
    escrow("fork", "fork")
    writer.communicate("\n")
    assert writer.returncode == 0
    assert inside(escrow, LIST) == sorted([*RENAMED, "src/link:late", "src/sub/z:late", "src/x:late"])
    assert inside(escrow, LIST, "fork") == RENAMED


def test_a_running_session_keeps_its_renamed_files_while_its_branch_is_checked_out(escrow):
    escrow.host(FILES)
    escrow("start", "-s", "work")
    inside(escrow, RENAMES)
    escrow("commit", "--branch", "agent", "--accept-risky")
    for branch in ["agent", "main"]:
        escrow.host(f"git checkout -q {branch}")
        await_files(escrow, RENAMED)
    escrow("commit", "--accept-risky")
    assert escrow.host(LIST).stdout.split() == RENAMED


def test_renames_that_are_too_large_to_copy_get_a_warning(escrow):
    escrow.host("truncate -s 300M large")
    escrow.sh("mv large moved", "-s", "work")
    assert "too much to copy" in escrow("fork", "fork").stderr
    assert escrow.changes("-s", "fork") == {"moved": "renamed"}


@pytest.mark.parametrize("first", ["rm a", "echo edit >> a; rm a", "mv a b"])
def test_a_file_that_the_person_moves_and_the_agent_moves_back_is_not_deleted(escrow, first):
    escrow.host("echo text > a")
    escrow.sh(first, "-s", "work")
    escrow.host("mv a mine")
    escrow.sh("mv mine a", "-s", "work")
    escrow("commit", "a")
    assert escrow.host("grep . *").stdout == "text\n" and (escrow.workspace / "a").exists()


def test_a_rewind_that_has_followed_the_persons_rename_deletes_nothing_when_they_take_it_back(work):
    work("checkpoint", "mark")
    work.host("mv a b")
    work("rewind", "mark")
    assert inside(work, "cat b") == ["was-a"]
    work.host("mv b a")
    work("commit", "--accept-risky")
    assert work.host("cat a").stdout == "was-a\n"


@pytest.mark.parametrize("old, new", [("a", "b"), ("lib/x", "x"), ("a", "lib/sub/a")])
def test_touching_a_rename_that_the_person_made_too_deletes_nothing_when_they_take_it_back(escrow, old, new):
    escrow.host(FILES)
    escrow.sh(f"mv {old} {new}", "-s", "work")
    escrow.host(f"mv {old} {new}")
    assert inside(escrow, f"touch {new}; cat {new}") == [f"was-{old}"]
    escrow.host(f"mv {new} {old}")
    assert inside(escrow, f"cat {old}") == [f"was-{old}"]
    escrow("commit")
    assert (escrow.workspace / old).read_text() == f"was-{old}\n"


@pytest.mark.parametrize("edit", ["true", "echo more >> src/x", "rm src/x", "mv src/x out"])
@pytest.mark.parametrize("other", ["person", "fork"])
def test_a_rewind_that_has_followed_a_folders_rename_deletes_nothing_when_that_is_taken_back(
        escrow, other, edit):
    escrow.host(FILES)
    escrow.sh(f"mv lib src; {edit}", "-s", "work")
    escrow("checkpoint", "mark")
    if other == "fork":
        escrow("fork", "fork")
    escrow("commit", "-s", "fork", "--accept-risky") if other == "fork" else escrow.host("mv lib src")
    escrow("rewind", "-s", "work", "mark")
    assert inside(escrow, "cat src/y; ls -d lib || true") == ["was-lib/y"]
    escrow("undo", "-s", "fork") if other == "fork" else escrow.host("mv src lib")
    escrow("commit", "-s", "work", "--accept-risky", "--on-conflict=agent", code=None)
    assert escrow.host("cat */y */sub/z").stdout == "was-lib/y\nwas-lib/sub/z\n"


@pytest.mark.parametrize("text", ["ours", "mine"])
def test_removing_its_own_file_leaves_another_that_the_person_made_under_that_name(escrow, text):
    escrow.sh("echo ours > notes", "-s", "work")
    escrow.host(f"echo {text} > notes")
    assert inside(escrow, "rm notes; cat notes") == [text]
    assert escrow.changes() == {}
    inside(escrow, "rm notes")
    assert escrow.changes() == {"notes": "deleted"}


@pytest.mark.parametrize("old, new, file, text",
                         [("a", "b", "b", "was-a"), ("lib", "src", "src/x", "was-lib/x")])
def test_discarding_a_rename_that_the_person_made_too_shows_theirs(work, old, new, file, text):
    work.host(f"mv {old} {new}")
    work("discard", new)
    wait_until(lambda: inside(work, f"cat {file} || true") == [text], "the person's file")
    work.host(f"mv {new} {old}")
    assert not [path for path in work.changes() if path.split("/")[0] == old]


def test_a_fork_never_holds_a_placeholder_to_put_over_a_renamed_credential(escrow):
    escrow.host(FILES)
    escrow.sh("mv lib/.env saved", "-s", "work")
    escrow("fork", "fork")
    for name in ["work", "fork"]:
        escrow("commit", "-s", name, "--accept-risky", "--on-conflict=agent")
    assert "a-real-value" in (escrow.workspace / "saved").read_text()


def test_a_mount_never_shows_a_renamed_file_as_empty(work):
    mount = work.start("mount")
    folder = mount.stdout.readline().strip()
    try:
        assert work.host(f"cat {folder}/b {folder}/target").stdout == "was-a\nwas-over\n"
        work.host("mv a b; rm lib/x")
        wait_until(lambda: work.host(f"cat {folder}/src/x", code=None).returncode != 0, "the file to go")
        assert work.host(f"cat {folder}/b").stdout == "was-a\n"
    finally:
        mount.terminate()
        mount.wait()


def test_a_second_fork_copies_nothing_more(work):
    def contents(session):
        return {path.stat().st_ino for path in work.state.glob(f"workspaces/*/{session}/overlay/contents/*")}
    work("fork", "first")
    work("fork", "second", "-s", "work")
    assert contents("first") == contents("second") != set()


@pytest.mark.parametrize("is_before_fork", [True, False])
def test_the_persons_edit_to_a_renamed_file_stops_the_commit_of_either_session(work, is_before_fork):
    if is_before_fork:
        work.host("echo mine >> a")
    work("fork", "fork")
    if not is_before_fork:
        work.host("echo mine >> a; git commit -qam mine")
    for name in ["work", "fork"]:
        work("commit", "-s", name, "--accept-risky", code=3)
    assert (work.workspace / "a").read_text() == "was-a\nmine\n"


def test_a_relative_that_commits_half_of_the_renames_leaves_the_rest_to_the_other(work):
    work("fork", "fork")
    work("commit", "-s", "fork", "b", "src/x")
    await_files(work, RENAMED)
    work("commit", "-s", "work", "--accept-risky")
    assert work.host(LIST).stdout.split() == RENAMED
