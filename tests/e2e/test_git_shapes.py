"""Filters, work trees, and repositories that are not a plain .git with SHA-1 names."""
import json

import pytest

BASE = "seq 20 > text; git add -A; git commit -qm first"
COMMIT = "sed -i 2s/.*/agent/ text; git commit -qam one"
SECRET = "made-up-value-0123456789"
DOTENV = f"echo API_KEY={SECRET} > .env"

# How a repository is made in the workspace, where the command starts, and the git directory from there.
LAYOUTS = {
    "bare beside": ("git clone -q --bare ../seed .bare; echo 'gitdir: .bare' > .git; "
                    "git worktree add -q main", "main", "../.bare"),
    "bare around": ("git clone -q --bare ../seed all.git; git -C all.git worktree add -q main",
                    "all.git/main", ".."),
    "separate": ("git clone -q ../seed .; git init -q --separate-git-dir store", ".", "store"),
}


@pytest.fixture
def project(escrow):
    escrow.host(f"git init -q; {BASE}")
    return escrow


def on_host(escrow, script):
    return escrow.host("set -e; " + script).stdout


def risks(escrow, **options):
    """{path: reasons}"""
    changes = json.loads(escrow("status", "--json", **options).stdout)["changes"]
    return {change["path"]: "; ".join(change["risks"]) for change in changes if change["risks"]}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_git_directory_of_any_name_is_one(escrow, layout):
    make, start, directory = LAYOUTS[layout]
    escrow.host(f"set -e; git init -q ../seed; (cd ../seed; {BASE}); {make}")
    there = dict(cwd=escrow.workspace / start)
    assert "no changes" in escrow.sh("touch text; git status", **there).stderr
    summary = escrow.sh(COMMIT, "-s", "otter", **there).stderr
    assert "1 file changed (+1 -1), 1 git commit" in summary and "objects" not in summary
    assert escrow("diff", "--name-status", **there).stdout == "M\ttext\n"
    escrow.host("sed -i 19s/.*/mine/ text; git commit -qam mine", **there)
    assert "refs/escrow/otter/main" in escrow("commit", **there).stdout
    escrow.host("git fsck --strict", **there)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_its_hooks_settings_and_commits_are_judged_and_its_credentials_masked(escrow, layout):
    make, start, directory = LAYOUTS[layout]
    escrow.host(f"set -e; git init -q ../seed; (cd ../seed; {DOTENV}; {BASE}); {make}")
    there = dict(cwd=escrow.workspace / start)
    escrow.host("git remote set-url origin https://me:made-up-password@example.test/x", **there)
    run = escrow.sh(f"""set -e; git remote -v; echo : > {directory}/hooks/update; git config core.pager x
        echo A=1 >> .env; git commit -qam env""", **there)
    assert "example.test" in run.stdout and "made-up-password" not in run.stdout
    assert "git tracks .env" in run.stderr
    found = " ".join(risks(escrow, **there).values())
    assert "is a git hook" in found and "core.pager" in found and "has in .env" in found


def test_a_bare_repository_in_the_workspace_is_one_item(escrow):
    escrow.host(f"set -e; git init -q ../seed; (cd ../seed; {BASE}); {LAYOUTS['bare beside'][0]}")
    escrow.host("git remote set-url origin https://me:made-up-password@example.test/x")
    run = escrow.sh(f"set -e; cat .bare/config; git worktree add -q fix; cd main; {COMMIT}")
    assert "made-up-password" not in run.stdout and "1 commit on main in .bare" in run.stderr
    assert escrow("diff", "--name-status").stdout == "M\tmain/text\n"
    assert "refs/heads/main" in escrow("diff", "--name-status", ".bare").stdout


def test_a_command_cannot_pass_a_folder_off_as_a_git_directory(project):
    project.sh("mkdir -p src/{objects,refs,hooks}; echo ref: refs/heads/x > src/HEAD; "
               "echo x > src/hooks/use.js")
    assert "src/hooks/use.js" in project("diff").stdout


def test_a_separate_git_directory_outside_is_named_and_can_be_staged(escrow):
    escrow.host(f"git init -q --separate-git-dir ../store; {BASE}")
    store = escrow.home / "store"
    assert f"--stage {store}" in escrow.sh("! git status").stderr
    assert "1 commit on main" in escrow.sh(COMMIT, "--stage", store).stderr
    escrow("commit")
    assert on_host(escrow, "git log --format=%s; git status --porcelain") == "one\nfirst\n"


SHAPES = {
    "sha256": "git init -q --object-format=sha256; {base}",
    "split": "git init -q; {base}; git update-index --split-index",
    "sparse": "git init -q; mkdir far; touch far/away; {base}; git sparse-checkout set --sparse-index near",
    "extension": "git init -q; {base}; git config core.repositoryFormatVersion 1; "
                 "git config extensions.worktreeConfig true",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_tracked_masked_files_and_ignore_rules_hold_in_any_shape(escrow, shape):
    files = f"{DOTENV}; echo '*.log' > .gitignore; touch kept.log; git add -f kept.log; {BASE}"
    escrow.host("set -e; " + SHAPES[shape].format(base=files) + "; touch old.log")
    run = escrow.sh("touch .env; git status --porcelain; echo x | tee new.log old.log > kept.log")
    assert run.stdout == "" and "git tracks .env" in run.stderr
    assert escrow("diff", "--name-status").stdout == "M\tkept.log\n"


def test_commits_that_cannot_be_read_need_a_decision(escrow):
    escrow.host(SHAPES["sha256"].format(base=BASE))
    assert "main set to a commit that escrow cannot read" in escrow.sh(COMMIT).stderr
    assert "were not searched" in escrow("commit", code=3).stderr
    escrow("commit", "--accept-risky")
    assert on_host(escrow, "git fsck --strict; git log --format=%s; git status --porcelain") == "one\nfirst\n"


def test_refs_in_a_reftable_need_a_decision_and_go_with_the_objects(project):
    # Debian 12's git cannot write the format, so these are only its files.
    project.sh("mkdir .git/reftable; echo 1.ref > .git/reftable/tables.list; "
               "echo x | git hash-object -w --stdin")
    assert "reftable format" in project("commit", code=3).stderr
    project("commit", ".git/reftable/tables.list")
    assert project.changes() == {}


def test_an_index_that_cannot_be_read_is_named_and_needs_a_decision(project):
    project.host(f"{DOTENV}; printf 'DIRC\\0\\0\\0\\11%040d' 0 > .git/index")
    assert "cannot read git's index" in project.sh("echo more >> .git/index").stderr
    assert "index that escrow cannot read" in project("commit", code=3).stderr


# Filters. The package git-lfs sets its own in /etc/gitconfig, which would hide the loss of the person's.
NO_SYSTEM = "set -e; export GIT_CONFIG_NOSYSTEM=1; "
LFS = NO_SYSTEM + """git lfs install --skip-repo; git lfs track '*.bin'; head -c 5000 /dev/urandom > a.bin
    git add -A; git commit -qm large"""
ADD_LARGE = NO_SYSTEM + "seq 2000 > b.bin; git add b.bin; git commit -qm b"
ROT13 = "tr a-z n-za-m"


def test_git_lfs_works_as_on_the_host(project):
    project.host(LFS + "; rm .git/hooks/{post-*,pre-push}")
    project.sh(f"{ADD_LARGE}; rm a.bin; git checkout -q a.bin")
    assert "a.bin" not in project.changes() and ".git/hooks/pre-push" in project.changes()
    assert risks(project) == {}
    project("commit", ".git/refs/heads/main")
    assert on_host(project, "git show HEAD:b.bin").startswith("version https://git-lfs")
    assert on_host(project, "git lfs fsck >&2; git cat-file --filters HEAD:b.bin | wc -l") == "2000\n"


@pytest.mark.parametrize("edit, risky", [
    (":", False), ("echo id >> $hook", True), ("sed -i 's/This/$(id)/' $hook", True),
    ("sed -i 's/This/\"; id; \"/' $hook", True), ("git config filter.lfs.clean id", True),
    ("git config lfs.url https://example.test", True)])
def test_only_what_git_lfs_itself_installs_is_no_risk(project, edit, risky):
    project.sh(f"set -e; git lfs install --local; hook=.git/hooks/pre-push; {edit}")
    assert bool(risks(project)) == risky


def test_lfs_objects_are_never_stored_where_no_commit_takes_them(project):
    storage = project.home / "large"
    project.host(f"git config --global lfs.storage {storage}; {LFS}")
    assert "lfs.storage" in project.sh(ADD_LARGE, "--discard", code=128).stderr
    project.sh(ADD_LARGE, "--stage", storage)
    project("commit")
    assert on_host(project, "git cat-file --filters HEAD:b.bin | wc -l") == "2000\n"


@pytest.mark.parametrize("file, env", [
    ("~/.gitconfig", {}), ("~/.config/git/config", {}), ("~/other", {"GIT_CONFIG_GLOBAL": "other"}),
    ("~/other", {"GIT_CONFIG_SYSTEM": "other"})])
def test_a_filter_works_from_any_of_the_persons_files(project, file, env):
    project.host(f"mkdir -p ~/.config/git; git config -f {file} filter.Rot.13.clean '{ROT13}'")
    env = {name: str(project.home / value) for name, value in env.items()}
    script = "echo 'f filter=Rot.13' > .gitattributes; echo abc > f; git add f; rm f; git checkout f; cat f"
    assert project.sh(f"set -e; {script}", env=env).stdout == "nop\n"


def test_the_persons_own_setting_overrides_the_systems(project):
    project.host("git config -f ~/system core.eol crlf; git config --global core.eol lf")
    env = {"GIT_CONFIG_SYSTEM": str(project.home / "system")}
    assert project.sh("git config core.eol", env=env).stdout == "lf\n"


@pytest.mark.parametrize("scope, command, said", [
    ("--global", "~/private/strip", "not found"), ("--local", "~/private/strip", "not found"),
    ("--global", f"API_KEY={SECRET} cat", "holds a credential"),
    ("--global", f"encrypt --password {SECRET}", "holds a credential")])
def test_git_fails_where_a_filter_cannot_run(project, scope, command, said):
    project.host("mkdir ~/private; cp /bin/cat ~/private/strip")
    project.host(f"git config {scope} filter.x.clean '{command}'")
    run = project.sh("git config -l; echo 'f filter=x' > .gitattributes; echo raw > f; git add f", code=128)
    assert said in run.stderr and SECRET not in run.stdout + run.stderr


@pytest.mark.parametrize("file, setup, env", [
    ("~/mine", "git config --global core.attributesFile '~/mine'", {}),
    ("~/.config/git/attributes", ":", {}), ("~/xdg/git/attributes", ":", {"XDG_CONFIG_HOME": "xdg"})])
def test_the_persons_global_attributes_hold(project, file, setup, env):
    project.host(f"mkdir -p $(dirname {file}); echo 'f text' > {file}; {setup}")
    env = {name: str(project.home / value) for name, value in env.items()}
    assert project.sh(r"printf 'a\r\n' > f; git add f; git cat-file -s :f", env=env).stdout == "2\n"


def test_the_persons_merge_driver_holds(project):
    project.host("git config --global merge.mine.driver 'echo driven > %A'")
    run = project.sh(f"""set -e; echo 'text merge=mine' > .git/info/attributes; git branch other; {COMMIT}
        git switch -q other; echo x >> text; git commit -qam x; git merge -q main >&2; cat text""")
    assert run.stdout == "driven\n"


def test_placeholders_that_a_filter_has_encoded_need_a_decision(project):
    project.host(f"""git config filter.x.clean 'gzip -n'; git config filter.x.smudge gunzip; {DOTENV}
        echo '.env filter=x' > .gitattributes; git add -A; git commit -qm env""")
    project.sh("touch .env; git commit -qam all")
    assert "may hold placeholders" in project("commit", code=3).stderr


# Work trees.
BESIDE = "set -e; git worktree add -q ../fix -b fix; cd ../fix"


def work_trees(escrow):
    return len(on_host(escrow, "git fsck --strict --no-dangling; git worktree list").splitlines())


@pytest.mark.parametrize("decide", [("commit",), ("commit", ".git"), ("review",)])
def test_a_work_tree_beside_the_workspace_stays_in_the_session(project, decide):
    run = project.sh(f"{BESIDE}; {COMMIT}; echo x > wip; git add wip", "-s", "otter")
    assert "1 commit on fix" in run.stderr and "fix stays in the session" in run.stderr
    assert "fix stays in the session" in project(*decide, input="yy").stdout
    assert work_trees(project) == 1 and on_host(project, "git log --format=%s fix") == "one\nfirst\n"
    assert project.changes() == {}
    again = project.sh("set -e; cd ../fix; git status --porcelain; git commit -qm two", "-s", "otter")
    assert again.stdout == "A  wip\n"
    project("commit")
    assert on_host(project, "git switch -q fix; git log --format=%s") == "two\none\nfirst\n"


def test_undo_takes_the_branch_back_to_its_work_tree(project):
    project.sh(f"{BESIDE}; {COMMIT}", "-s", "otter")
    project("commit")
    project("undo")
    assert on_host(project, "git branch --list fix") == ""
    assert project.sh("cd ../fix; git log --format=%s; git status -s", "-s", "otter").stdout == "one\nfirst\n"


def test_a_work_tree_that_stayed_does_not_undo_the_persons_commit_in_silence(project):
    project.sh("git worktree add -q ../fix -b fix", "-s", "otter")
    project("commit")
    project.host("git switch -q fix; sed -i 19s/.*/mine/ text; git commit -qam mine; git switch -q main")
    project.sh(f"cd ../fix; {COMMIT}", "-s", "otter")
    assert "may undo that commit" in project("commit", code=3).stderr
    assert "mine" in on_host(project, "git show fix:text")


def test_a_work_tree_in_tmp_leaves_its_branch(project):
    project.sh(f"set -e; git worktree add -q /tmp/fix -b fix; cd /tmp/fix; {COMMIT}")
    assert "/tmp/fix is gone" in project("commit").stdout
    assert work_trees(project) == 1
    assert on_host(project, "git switch -q fix; git log --format=%s") == "one\nfirst\n"


INSIDE = ".claude/worktrees/x"
FILLED = """mkdir -p src .github/workflows; touch src/{1..60}.c .github/workflows/ci.yml; ln -s text link
    echo '{"scripts": {"prepare": "x"}}' > package.json; git add -A; git commit -qm more"""


@pytest.mark.parametrize("setup", [
    ":", "echo .claude > .git/info/exclude",
    "git config core.autocrlf true; rm text *.json; git checkout -q ."])
def test_a_work_tree_inside_is_one_item_and_lands_sound(project, setup):
    project.host(f"{FILLED}; {setup}")
    project.sh(f"set -e; git worktree add -q {INSIDE}; cd {INSIDE}; echo x > src/1.c; echo y > new")
    lines = project("status").stdout.splitlines()
    assert lines[0].endswith("2 files changed (+2 -0), 1 git work tree")
    assert [line.split()[1] for line in lines if line.startswith("  A")] == \
        [f"{INSIDE}/new", f"{INSIDE}/src/1.c", f"{INSIDE}/"]
    assert project("diff", "--name-status").stdout == f"A\t{INSIDE}/new\nA\t{INSIDE}/src/1.c\n"
    assert "1 git work tree" in project("commit").stdout
    assert work_trees(project) == 2
    assert on_host(project, f"git -C {INSIDE} status -sb") == "## x\n M src/1.c\n?? new\n"


def test_the_index_of_a_work_tree_hides_nothing_that_the_command_wrote(project):
    project.sh(f"""set -e; git worktree add -q {INSIDE}; cd {INSIDE}; cp text .envrc; echo unseen > code.c
        git add -A""")
    assert "+unseen" in project("diff").stdout and list(risks(project)) == [f"{INSIDE}/.envrc"]


@pytest.mark.parametrize("edit", [
    "echo $PWD/other > .git/worktrees/x/commondir", "echo gitdir: ../other > x/.git"])
def test_a_work_tree_that_points_elsewhere_is_a_risk(project, edit):
    project.sh(f"set -e; git worktree add -q x; {edit}")
    assert "points git at another directory" in risks(project)["x/.git"]


def test_a_work_tree_lands_sound_while_both_commit_on_the_main_one(project):
    project.sh(f"set -e; git worktree add -q x; {COMMIT}")
    project.host("sed -i 19s/.*/mine/ text; git commit -qam mine")
    project("commit")
    assert on_host(project, "git -C x status -sb") == "## x\n"


@pytest.mark.parametrize("steps, count", [
    ([("commit", ".git")], 1), ([("commit", ".git"), ("commit",)], 2), ([("commit", "x")], 2),
    ([("discard", "x"), ("commit",)], 1)])
def test_a_work_trees_record_lands_only_with_its_folder(project, steps, count):
    project.sh("git worktree add -q x")
    for step in steps:
        project(*step)
    assert work_trees(project) == count and on_host(project, "git branch --list x") != ""
    assert count == 1 or on_host(project, "git -C x status -sb") == "## x\n"


def test_a_rejected_work_tree_leaves_its_branch_free(project):
    project.sh("git worktree add -q x")
    project("review", input="nyy")
    assert work_trees(project) == 1 and project.changes() == {}
    project.host("git switch -q x")


@pytest.mark.parametrize("then", [":", "git worktree add -q ../mine -b other"])
def test_the_agents_prune_and_gc_leave_the_persons_work_trees(project, then):
    project.host(f"git worktree add -q --detach ../mine; cd ../mine; {COMMIT}; git gc -q")
    project.sh(f"set -e; git worktree prune; git gc -q --prune=now; {then}")
    project("commit")
    project("commit")
    assert work_trees(project) == 2
    assert on_host(project, "cd ../mine; git log --format=%s; git status --porcelain") == "one\nfirst\n"


def test_the_agent_can_remove_a_work_tree_that_it_sees(project):
    project.host("git worktree add -q x")
    project.sh("git worktree remove x")
    project("commit")
    assert work_trees(project) == 1 and not (project.workspace / "x").exists()
