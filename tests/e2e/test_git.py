"""The agent uses git fully, the person does too, and the repository stays sound."""
import re

import pytest

from support.trees import tree_of

COMMITS = "sed -i 2s/.*/agent/ text; git commit -qam one; echo new > new; git add new; git commit -qm two"
PERSON_COMMITS = "sed -i 19s/.*/mine/ text; git commit -qam mine"
GC = "git gc -q --prune=now"


@pytest.fixture
def project(escrow):
    escrow.host("git init -q; seq 20 > text; touch -d 2020-01-01 text; git add text; git commit -qm first")
    yield escrow
    escrow.host("git fsck --strict --no-dangling 2>&1 | tee /dev/stderr | cmp -s - /dev/null")


def subjects(escrow, ref="HEAD", **options):
    return escrow.host(f"git log --format=%s {ref}", **options).stdout.split()


def uncommitted(escrow, **options):
    return escrow.host("git status --porcelain", **options).stdout


def test_commits_are_counted_and_arrive_under_the_users_name_unsigned(project):
    project.host("git config commit.gpgSign true; git config gpg.program false")
    project.sh(f"set -e; {COMMITS}")
    status = project("status").stdout
    assert "2 commits on main" in status and "objects" not in status
    project("commit")
    assert project.host("git log -1 --format='%an %ae'").stdout == "Tester tester@example.test\n"
    assert subjects(project) == ["two", "one", "first"] and uncommitted(project) == ""
    project("undo")
    assert subjects(project) == ["first"] and uncommitted(project) == ""
    assert "2 commits on main" in project("status").stdout


def test_settings_count_as_files_and_branches_of_any_name_do_not(project):
    project.sh("git branch config-fix; git branch hooks/new; git config push.default simple")
    assert "1 file changed (+2 -0)" in project("status").stdout
    assert "1 file changed (+2 -0)" in project("commit").stdout


def test_looking_is_no_change(project):
    project.sh("git diff-files --quiet && touch text && git status && git diff && git log && git stash list")
    assert project.changes() == {}


def test_the_persons_looking_is_no_conflict(project):
    project.sh(COMMITS)
    project.host("touch text; git status")
    project("commit")
    assert subjects(project) == ["two", "one", "first"] and uncommitted(project) == ""


def test_branches_rebases_stashes_and_gc(project):
    project.sh(f"""set -e; git switch -qc topic; {COMMITS}; git switch -q main; {PERSON_COMMITS}; git tag v1
        git rebase -q main topic; echo wip >> text; git stash -q; git gc -q --prune=now""")
    assert "3 commits on topic" in project("status").stdout
    project("commit")
    assert subjects(project) == ["two", "one", "mine", "first"]
    assert subjects(project, "v1") == ["mine", "first"]
    project.host("git stash pop; grep wip text")


def test_a_commit_of_some_paths_leaves_git_staged_as_one(project):
    project.sh(COMMITS)
    project("commit", "new")
    assert subjects(project) == ["first"] and "2 commits on main" in project("status").stdout
    project("commit", ".git/refs/heads/main")
    assert subjects(project) == ["two", "one", "first"] and project.changes() == {"text": "modified"}


@pytest.mark.parametrize("start, agent, person", [
    (":", ":", ":"), (GC, ":", ":"), (":", GC, ":"), (":", ":", GC), (GC, GC, GC)])
def test_when_both_move_a_branch_the_persons_stays_and_the_advice_joins_them(project, start, agent, person):
    project.host(start)
    project.sh(f"{COMMITS}; {agent}", "-s", "otter")
    project.host(f"{PERSON_COMMITS}; {person}")
    index = project.host("git ls-files --stage").stdout
    assert re.search("2 commits on main.*refs/escrow/otter/main", project("status").stdout)
    advice = re.search("git merge .*", project("commit").stdout)[0]
    assert subjects(project) == ["mine", "first"] and project.host("git ls-files --stage").stdout == index
    assert subjects(project, "refs/escrow/otter/main") == ["two", "one", "first"]
    assert project.host("sed -n '2p;19p' text").stdout == "agent\nmine\n" and project.changes() == {}
    project.host(f"{advice} && git add text new && git commit -qm joined")
    assert sorted(subjects(project)) == ["first", "joined", "mine", "one", "two"]
    assert uncommitted(project) == ""


def test_what_the_person_added_to_the_index_stays(project):
    project.sh(COMMITS, "-s", "otter")
    project.host("touch mine; git add mine")
    assert "refs/escrow/otter/main" in project("commit").stdout
    assert uncommitted(project) == "A  mine\n M text\n?? new\n"


def test_the_agents_own_branch_lands_while_the_person_commits_on_theirs(project):
    project.sh(f"git switch -qc topic; {COMMITS}")
    project.host(PERSON_COMMITS)
    assert "your HEAD stays" in project("commit").stdout
    assert subjects(project) == ["mine", "first"] and subjects(project, "topic") == ["two", "one", "first"]


def test_the_persons_gc_does_not_take_what_the_agents_commits_need(project):
    project.host("git switch -qc old; touch rare; git add rare; git commit -qm rare; git switch -q main")
    project.sh("git merge -q --no-ff -m merged old")
    project.host("git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now")
    mine = tree_of(project.workspace)
    assert "no longer has" in project("commit", code=3).stderr
    assert tree_of(project.workspace) == mine


def test_the_agents_gc_does_not_take_what_the_persons_new_branch_needs(project):
    project.host(f"git switch -qc old; {PERSON_COMMITS}; git switch -q main; git gc -q")
    project.sh("git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now")
    project.host("git branch kept old")
    project("commit")
    assert subjects(project, "kept") == ["mine", "first"]


def test_a_lock_that_a_killed_git_left_is_not_committed(project):
    project.sh("touch .git/index.lock .git/refs/heads/main.lock new")
    assert project.changes() == {"new": "added"}


def test_a_git_command_of_the_persons_in_progress_stops_the_commit(project):
    project.sh(COMMITS)
    project.host("touch .git/index.lock")
    assert "index.lock" in project("commit", code=3).stderr
    project.host("rm .git/index.lock")
    project("commit")


def test_a_linked_work_tree(project):
    project.host("git worktree add -q ../linked")
    linked = dict(cwd=project.home / "linked")
    assert "2 commits on linked" in project.sh(f"set -e; {COMMITS}", **linked).stderr
    project.host(PERSON_COMMITS)
    project("commit", **linked)
    assert subjects(project, **linked) == ["two", "one", "first"] and uncommitted(project, **linked) == ""
    assert subjects(project) == ["mine", "first"] and uncommitted(project) == ""


@pytest.mark.parametrize("from_inside", [False, True])
def test_a_submodule(project, from_inside):
    project.host("git clone -q . ../library")
    project.host("git -c protocol.file.allow=always submodule -q add ~/library deps/lib; git commit -qm lib")
    inner = dict(cwd=project.workspace / "deps/lib")
    start = inner if from_inside else {}
    summary = project.sh(f"set -e; cd {inner['cwd']}; {COMMITS}", "-s", "otter", **start).stderr
    assert "2 commits on main in" in summary
    project.host(PERSON_COMMITS, **inner)
    project("commit", **start)
    assert subjects(project, **inner) == ["mine", "first"]
    assert subjects(project, "refs/escrow/otter/main", **inner) == ["two", "one", "first"]
    project.host("git fsck --strict", **inner)


def test_a_repository_that_the_agent_makes(project):
    summary = project.sh("git init -q inner; git -C inner commit -q --allow-empty -m one").stderr
    assert "1 commit on main" in summary
    project("commit")
    assert subjects(project, cwd=project.workspace / "inner") == ["one"]
    project("undo")
    assert not (project.workspace / "inner").exists()


@pytest.mark.parametrize("file, setup, env", [
    ("~/mine", "git config --global core.excludesFile '~/mine'", {}),
    ("~/.config/git/ignore", ":", {}), ("~/xdg/git/ignore", ":", {"XDG_CONFIG_HOME": "xdg"})])
def test_the_users_global_ignore_file_holds_inside(project, file, setup, env):
    project.host(f"mkdir -p $(dirname {file}); echo private > {file}; touch private public; {setup}")
    env = {name: str(project.home / value) for name, value in env.items()}
    assert project.sh("git add -A; git ls-files", env=env).stdout == "public\ntext\n"


@pytest.mark.parametrize("switch", ["git checkout -qb mine", "git checkout -q --detach"])
def test_after_the_person_switches_their_index_stays(project, switch):
    project.sh(COMMITS)
    project.host(switch)
    assert "the session's commits are on main" in project("commit").stdout
    assert subjects(project) == ["first"] and subjects(project, "main") == ["two", "one", "first"]
    assert uncommitted(project) == " M text\n?? new\n"


def test_when_both_stash_the_advice_applies_the_agents(project):
    project.sh("echo agent >> text; git stash -q")
    project.host("echo mine >> text; git stash -q")
    advice = re.search("git stash apply .*", project("commit").stdout)[0]
    assert project.host(f"{advice} -q; tail -1 text").stdout == "agent\n"
    assert "+mine" in project.host("git stash show -p").stdout


@pytest.mark.parametrize("shape", ["--index-version 4", "--split-index", "--split-index --index-version 4"])
def test_an_index_of_any_shape_is_compared_by_what_it_stages(project, shape):
    project.host(f"touch -d 2020-01-01 file-{{1..99}}; git add .; git update-index {shape}; git rm -f file-7")
    project.sh("touch file-1? && git status")
    assert project.changes() == {}
    project.sh("git rm -q --cached file-12", "-c")
    assert project.changes() == {".git/index": "modified"}
