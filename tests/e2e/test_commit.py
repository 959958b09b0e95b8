"""Merges, conflicts, commits of some paths, and undo."""
import json
import re
import tempfile

import pytest

from support.shell import Shell
from support.trees import tree_of

# name: (what the agent does, what the person does, the paths in conflict, what holds once the agent wins)
CONFLICTS = {
    "both edited": ("sed -i 1s/.*/agent/ text", "sed -i 1s/.*/mine/ text", ["text"], "grep agent text"),
    "both edited bytes": ("echo agent >> binary", "echo mine >> binary", ["binary"], "grep agent binary"),
    "both created": ("echo agent > new", "echo mine > new", ["new"], "grep agent new"),
    "edited against deleted": ("echo agent >> text", "rm text", ["text"], "grep agent text"),
    "deleted against edited": ("rm text", "echo mine >> text", ["text"], "! ls text"),
    "renamed against edited": ("mv binary moved", "echo mine >> binary", ["moved"], "grep mine moved"),
    "a directory replaced": ("touch dir/new", "rm -r dir; touch dir", ["dir/new"], "ls dir/new"),
    "a directory replaced by a symlink":
        ("touch dir/new", "mv dir real; ln -s real dir", ["dir/new"], "ls dir/new && ! ls real/new"),
    "a new file in a deleted directory":
        ("rm -r dir/sub", "touch dir/sub/new", ["dir/sub/new"], "! ls dir/sub"),
}


@pytest.fixture
def project(escrow):
    escrow.host(r"seq 20 > text; printf '\0' > binary; mkdir dir; echo old > dir/old")
    return escrow


def conflicts(escrow):
    return [change["path"] for change in escrow.status()["changes"] if change["conflict"]]


def test_edits_to_different_parts_merge(project):
    project.sh("sed -i 2s/.*/agent/ text")
    project.host("sed -i 19s/.*/mine/ text; chmod 600 text")
    mine = tree_of(project.workspace)
    assert "merges with your edit" in project("status").stdout
    assert "merged with your edit" in project("commit").stdout
    assert project.host("sed -n '2p;19p;$=' text; stat -c %a text").stdout == "agent\nmine\n20\n600\n"
    project("undo")
    assert tree_of(project.workspace) == mine
    assert "merges with your edit" in project("status").stdout


def test_the_same_change_by_both_is_no_conflict(project):
    both = "echo same >> binary; echo same > new; rm text; mkdir made"
    project.sh(both)
    project.host(both)
    assert project.changes() == {}


@pytest.mark.parametrize("name", CONFLICTS)
def test_a_conflict_stops_the_commit_until_it_is_settled(project, name):
    agent, person, paths, won = CONFLICTS[name]
    project.host("mkdir dir/sub")
    project.sh(f"{agent}; touch bystander")
    project.host(person)
    mine = tree_of(project.workspace)
    assert conflicts(project) == paths
    assert all(path in project("status").stdout for path in paths)
    assert paths[-1] in project("commit", code=3).stderr
    assert tree_of(project.workspace) == mine

    project("commit", "--on-conflict", "agent")
    project.host(f"test -e bystander && {won}")
    project("undo")
    assert tree_of(project.workspace) == mine
    assert conflicts(project) == paths

    assert "stays as you have it" in project("commit", "--on-conflict", "mine").stdout
    project.host("rm bystander")
    assert tree_of(project.workspace) == mine and project.changes() == {}


def test_markers_keep_both_texts_and_settle_nothing_else(project):
    project.sh("sed -i 1s/.*/theirs/ text; echo agent >> binary")
    project.host("sed -i 1s/.*/ours/ text; echo mine >> binary")
    assert "binary" in project("commit", "--on-conflict", "markers", code=3).stderr
    project("commit", "--on-conflict", "markers", "text")
    assert project.host("head -6 text").stdout == "<<<<<<< yours\nours\n=======\ntheirs\n>>>>>>> agent\n2\n"


@pytest.mark.parametrize("write", ['echo "$old" > text', 'echo "$old" > draft; mv draft text'])
def test_an_edit_between_the_agents_read_and_its_write_is_a_conflict(project, write):
    shell = Shell(project)
    shell("read -rd '' old < text; old+=agent")
    project.host("sed -i 1s/.*/mine/ text")
    shell.wait_for("head -1 text", "mine\n")
    shell(write)
    shell.finish()
    assert "after the agent read it" in project("commit", code=3).stderr


@pytest.mark.parametrize("write", ["sed -i '$s/.*/agent/' text", "echo agent >> text",
                                   "read -rd '' old < text; printf '%s\\nagent\\n' \"$old\" > text"])
def test_it_is_none_if_the_agent_starts_from_the_edit(project, write):
    shell = Shell(project)
    shell("read -rd '' old < text")
    project.host("sed -i 1s/.*/mine/ text")
    shell.wait_for("head -1 text", "mine\n")
    shell(write)
    shell.finish()
    project("commit")
    assert project.host("sed -n '1p;$p' text").stdout == "mine\nagent\n"


def test_named_paths_are_committed_or_discarded_and_the_rest_stays(project):
    project.sh("echo more >> text; mkdir -p new/deep; touch new/deep/{a,b}; mv binary moved; rm -r dir")
    assert "still staged: 4 changes" in project("commit", "new/deep/a").stdout
    project("discard", "moved", "../project/text")
    assert project.changes() == {"new/deep/b": "added", "dir/old": "deleted"}
    assert project.sh("echo $(wc -l < text) * new/*/*", "-c").stdout == \
        "20 binary new text new/deep/a new/deep/b\n"
    assert "nothing is staged at" in project("commit", "text", "new", code=2).stderr
    project("commit", "dir")
    assert project.host("find * | sort").stdout.split() == ["binary", "new", "new/deep", "new/deep/a", "text"]


@pytest.mark.parametrize("script, path", [
    ("ln text other; rm text; echo new > text", "text"), ("ln text other; ln text third; rm text", "third"),
    ("echo new > one; ln one other", "one")])
def test_a_link_that_stays_staged_keeps_its_bytes_when_its_twin_is_committed(project, script, path):
    held = project.sh(f"{script}; cat other").stdout
    project("commit", path)
    assert "other" in project.changes()
    project.host(f"echo mine > {path}")
    assert project("cat", "other").stdout == held
    project("commit")
    assert (project.workspace / "other").read_text() == held


def test_the_diffs_statistics_are_laid_out_as_gits(project):
    script = "sed -i 2,3d text; seq 12 > added; echo more >> binary; rm dir/old"
    project.host("git init -q; git add .; git commit -qm first")
    project.sh(script)
    shown = project("diff", "--stat").stdout
    expected = project.host(f"{script}; git add -N added; git diff --stat").stdout
    assert shown.split() == re.sub(r"Bin .*", "Bin", expected).split()


@pytest.mark.parametrize("script", [
    "mv text moved; mkdir text; touch text/new", "mv link moved; mkdir link; touch link/new",
    "mv text moved; mkdir text; rm link; mv binary link", "rm -r dir; mv text dir", "mv dir x; mv text dir"])
def test_git_applies_the_diff_when_kinds_of_file_trade_names(project, script):
    files = "find . ! -type d -printf '%p %y %s %l\\n' | sort"
    project.host("ln -s text link")
    inside = project.sh(f"{script}; {files}").stdout
    project.host("git apply", input=project("diff").stdout)
    assert project.host(files).stdout == inside


def test_a_dry_run_says_what_a_commit_does_and_does_nothing(project):
    project.sh("echo more >> text; rm binary")
    before = tree_of(project.workspace), project.stored_bytes()
    planned = json.loads(project("commit", "--dry-run", "--json").stdout)
    assert "would commit: 1 file changed (+1 -0), 1 deleted" in project("commit", "--dry-run").stdout
    assert (tree_of(project.workspace), project.stored_bytes()) == before
    assert json.loads(project("commit", "--json").stdout) == {**planned, "committed": True}


@pytest.mark.parametrize("later", ["echo x >> text", "echo x > new/file", "touch new/mine", "touch binary"])
def test_undo_refuses_to_overwrite_a_later_edit(project, later):
    project.sh("echo agent >> text; mkdir new; touch new/file; rm binary", "--commit")
    project.host(later)
    mine = tree_of(project.workspace)
    assert later.split()[-1] in project("undo", code=3).stderr
    assert tree_of(project.workspace) == mine


def test_undo_takes_back_the_last_commit_of_any_session_once(project):
    before = tree_of(project.workspace)
    project.sh("echo agent >> text", "--commit", "-s", "first")
    project.sh("true", "--commit", "-s", "second")
    assert "session first" in project("undo").stdout
    assert tree_of(project.workspace) == before and project.changes("-s", "first") == {"text": "modified"}
    assert "no commit to undo" in project("undo", code=1).stderr


@pytest.mark.parametrize("steps", [[["commit"], ["undo"]], [["commit", "new"]], [["discard", "new"]]])
def test_a_removed_hard_link_that_stays_staged_is_not_counted(project, steps):
    project.host("ln text dir/twin")
    project.sh("rm dir/twin; touch new")
    for step in steps:
        project(*step)
    assert project.sh("stat -c %h text; echo more >> text", "-c", "--commit").stdout == "1\n"
    assert project.host("tail -1 text; ls dir").stdout == "more\nold\n"


def test_make_rebuilds_after_a_commit_and_after_an_undo(project):
    project.host(r"printf 'out: text dir/old\n\tcat $^ > $@\n' > Makefile; echo spare > spare")
    project.sh("echo agent > text; touch -d 2001-01-01 text; mv spare dir/old")
    built = project.host("make -s; cat out").stdout
    for path, expected in ("text", "agent\nold\n"), ("dir/old", "agent\nspare\n"):
        project("commit", path)
        assert project.host("make -s; cat out").stdout == expected != built
    project("undo")
    assert project.host("make -s; cat out").stdout == "agent\nold\n"


def test_what_was_built_inside_is_not_built_again(project):
    project.host(r"printf 'out: text\n\tcp $^ $@\n' > Makefile")
    project.sh("echo agent > text; make", "--commit")
    project.host("make --question")


def test_read_only_directories_with_the_store_on_another_filesystem(project):
    project.host("mkdir dir/sub; touch dir/sub/file; chmod 555 dir/sub dir .")
    before = tree_of(project.workspace)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        project.env["XDG_STATE_HOME"] = state
        project.sh("chmod -R u+w .; rm -r dir/sub; echo new > dir/old; touch top; chmod 555 dir .")
        project("commit")
        assert project.host("cat top dir/*; stat -c %a . dir").stdout == "new\n555\n555\n"
        project("undo")
    assert tree_of(project.workspace) == before


def test_a_hidden_file_survives_the_removal_of_its_directory(project):
    project.host("echo secret > dir/key.pem")
    project.sh("rm -r dir", "--hide", "*.pem", "--commit")
    assert project.host("ls dir").stdout == "key.pem\n"
