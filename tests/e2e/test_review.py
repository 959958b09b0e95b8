"""The summary, and the verbs that read and decide."""
import json

import pytest

EDITS = "echo three >> kept; rm gone; mv old new; echo fresh > added; chmod +x script; ln -s kept link"
TREE = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs sha256sum"


@pytest.fixture
def project(escrow):
    escrow.host("printf 'one\\ntwo\\n' > kept; echo bye > gone; seq 50 > old; echo true > script")
    return escrow


def test_nothing_changes_before_the_commit_and_everything_after(project):
    before = project.host(TREE).stdout
    inside = project.sh(f"{EDITS}; {TREE}").stdout
    assert project.host(TREE).stdout == before != inside
    project("commit")
    assert project.host(TREE).stdout == inside
    assert project.changes() == {}


def test_status_has_the_promised_keys(project):
    project.sh(EDITS, "-s", "one")
    status = project.status()
    assert status.items() >= dict(session="one", workspace=str(project.workspace), running=False).items()
    assert {(each["path"], each["kind"], each.get("from")) for each in status["changes"]} == {
        ("kept", "modified", None), ("gone", "deleted", None), ("new", "renamed", "old"),
        ("added", "added", None), ("script", "modified", None), ("link", "added", None)}
    assert all(each["conflict"] is False and each["risks"] == [] for each in status["changes"])


def test_the_summary_counts_and_folds(project):
    project.host("echo node_modules > .gitignore; git init -q; git add -A; git commit -qm first")
    summary = project.sh("echo three >> kept; git commit -qam more; rm gone; mkdir -p node_modules/a;"
                         "touch node_modules/a/{1..1200} node_modules/top", "-s", "one").stderr
    assert summary.splitlines()[0] == \
        "session one: 1 file changed (+1 -0), 1 deleted, 1 git commit, node_modules/ (1,201 files)"
    assert "1 commit on main" in summary
    assert len(summary.splitlines()) < 10


def test_thousands_of_changes_are_each_counted_or_ignored(escrow):
    escrow.host("git init -q; echo '*.o' > .gitignore; touch 9.o; git add -f 9.o")
    escrow.sh("for n in {1..1100}; do echo $n > $n.c; echo $n > $n.o; done")
    assert "1,101 files changed (+1,101 -0), 1,099 ignored files" in escrow("status").stdout


def test_a_git_hook_is_listed_however_much_else_changed(project):
    project.host("git init -q")
    summary = project.sh("touch f{1..100}; echo true > .git/hooks/pre-commit").stderr
    assert ".git/hooks/pre-commit" in summary and "85 more" in summary


def test_git_applies_the_diff(project):
    inside = project.sh(f"{EDITS}; head -c 300 /bin/ls > binary; {TREE}").stdout
    project.host("git apply", input=project("diff").stdout)
    assert project.host(TREE).stdout == inside


def test_diff_can_be_narrowed(project):
    project.sh(EDITS)
    assert project("diff", "--name-status", "kept", "gone").stdout == "D\tgone\nM\tkept\n"
    assert "\x1b[32m+three" in project("diff", "--color", "always").stdout


def test_discard_drops_the_changes_and_keeps_the_log(project):
    before = project.host(TREE).stdout
    project.sh(EDITS)
    project("discard")
    assert project.sh(TREE, "-c").stdout == project.host(TREE).stdout == before
    assert project.log(type="delete") and project.log(type="discard", changes=6)


def test_an_empty_word_does_not_discard_everything(project):
    project.sh("touch new")
    project("discard", "", code=2)
    assert project.changes() == {"new": "added"}


def test_a_conflict_stops_the_whole_commit(project):
    project.sh("echo agent > kept; touch new")
    project.host("echo mine > kept")
    assert [each["path"] for each in project.status()["changes"] if each["conflict"]] == ["kept"]
    assert "kept" in project("commit", code=3).stderr
    result = json.loads(project("commit", "--json", code=3).stdout)
    assert not result["committed"] and [each["path"] for each in result["conflicts"]] == ["kept"]
    assert project.host("cat kept; ! test -e new").stdout == "mine\n"


@pytest.mark.parametrize("flag, code, on_host, staged", [
    ("--commit", 0, True, {}), ("--commit", 1, False, {"new": "added"}),
    ("--discard", 0, False, {}), ("--discard", 1, False, {})])
def test_a_run_can_decide_in_advance(escrow, flag, code, on_host, staged):
    assert escrow.sh(f"touch new; exit {code}", flag, "-q", code=code).stderr == ""
    assert (escrow.workspace / "new").exists() == on_host
    assert escrow.changes() == staged


def test_a_run_whose_commit_conflicts_exits_with_125(project):
    run = project.start("run", "--commit", "-q", "--", "bash", "-c", "echo agent > kept; echo ready; read")
    assert run.stdout.readline() == "ready\n"
    project.host("echo mine > kept")
    assert "conflict" in run.communicate("\n")[1]
    assert run.returncode == 125
    assert project("cat", "kept").stdout == "agent\n"


def test_cat_prints_a_file_as_the_session_sees_it(project):
    project.sh(EDITS)
    assert project("cat", "link", "script").stdout == "one\ntwo\nthree\ntrue\n"
    assert "gone" in project("cat", "gone", code=1).stderr


def test_names_that_are_not_utf_8_are_escaped_reversibly(escrow):
    escrow.sh(r"touch $'a\xff' 'a\xff' $'line\nfeed'")
    assert set(escrow.changes()) == {r"a\xff", r"a\x5cxff", "line\nfeed"}
