"""The host gets a rename that a session has staged: from a fork's commit, from git, or by hand."""
import pytest

from support.escrow import wait_until

FILES = "mkdir -p lib/sub; for f in a lib/x lib/y lib/sub/z over target; do echo was-$f > $f; done"
RENAMES = "mv a b; mv over target; touch lib/sub/z; mv lib/y lib/y2; mv lib src"
RENAMED = ["b:was-a", "src/sub/z:was-lib/sub/z", "src/x:was-lib/x", "src/y2:was-lib/y", "target:was-over"]
LIST = "grep -rs --exclude-dir=.git . | sort"


def inside(escrow, script):
    return escrow("exec", "-s", "work", "--", "bash", "-c", script).stdout.split()


def await_files(escrow, expected):
    wait_until(lambda: inside(escrow, LIST) == expected, lambda: f"{expected}, not {inside(escrow, LIST)}", 10)


def commit_a_fork(escrow):
    escrow("fork", "other", "-s", "work")
    escrow("commit", "-s", "other")


def rename_by_hand(escrow):
    escrow.host(RENAMES)


def check_out(escrow):
    escrow.host("git checkout -q renamed")


@pytest.fixture(params=[False, True], ids=["stopped", "running"])
def work(escrow, request):
    escrow.host(f"""{FILES}; git init -q; git add .; git commit -qm old; git checkout -qb renamed
        {RENAMES}; git add -A; git commit -qm new; git checkout -q main""")
    escrow.sh(RENAMES, "-s", "work")
    if request.param:
        escrow("start", "-s", "work")
    assert inside(escrow, LIST) == RENAMED
    return escrow


@pytest.mark.parametrize("rename", [commit_a_fork, rename_by_hand, check_out])
def test_the_files_stay_in_view_and_later_changes_commit(work, rename):
    rename(work)
    await_files(work, RENAMED)
    assert work.changes("-s", "work") == {}
    work.host("echo mine > src/mine")
    await_files(work, sorted([*RENAMED, "src/mine:mine"]))

    inside(work, "echo more >> b; echo more >> src/x; rm src/sub/z target; mv src/y2 y3; echo new > src/new")
    expected = ["b:more", "b:was-a", "src/mine:mine", "src/new:new", "src/x:more", "src/x:was-lib/x",
                "y3:was-lib/y"]
    assert inside(work, LIST) == expected
    work("commit", "-s", "work", "b")
    assert inside(work, LIST) == expected
    work("commit", "-s", "work")
    assert inside(work, LIST) == work.host(LIST).stdout.split() == expected


def test_a_followed_folder_can_be_renamed_again(work):
    commit_a_fork(work)
    await_files(work, RENAMED)
    inside(work, "cat src/y2 src/sub/z; mv src third")
    expected = sorted(line.replace("src/", "third/") for line in RENAMED)
    assert inside(work, LIST) == expected
    work("commit", "-s", "work")
    assert work.host(LIST).stdout.split() == expected
    assert not (work.workspace / "src").exists()


def test_the_renames_stay_staged_when_the_host_goes_back(work):
    staged = work.changes("-s", "work")
    check_out(work)
    await_files(work, RENAMED)
    work.host("git checkout -q main")
    await_files(work, RENAMED)
    assert work.changes("-s", "work") == staged
    work("commit", "-s", "work")
    assert work.host(LIST).stdout.split() == RENAMED


def test_a_file_that_the_rename_replaced_does_not_come_back(work):
    work.host("rm over")
    await_files(work, RENAMED[:-1])
    assert "which you have since deleted" in work("commit", "-s", "work", code=3).stderr
