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
