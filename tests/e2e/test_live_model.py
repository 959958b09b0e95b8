"""Commits, undos, discards and rewinds at random moments, under a command that keeps changing files.

ESCROW_MODEL_OPERATIONS sets how many operations each test does, and ESCROW_MODEL_SEED which.
"""
import random
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.test_inode_numbers import SHARED_NUMBERS
from e2e.test_model import GUEST, OPERATIONS, SEED, agree
from support.shell import Shell
from support.trees import tree_of, twin_of

LISTING = r"""(find . -mindepth 1 -printf '%p %y %m %l\0'
    find . -type f -readable -print0 | xargs -0r md5sum -z) 2> /dev/null | tr '\n\0' '?\n'"""


class LiveModel:
    def __init__(self, escrow, links):
        self.escrow = escrow
        self.twin = twin_of(escrow)
        self.dice = random.Random(f"{SEED} {links}")
        self.moves = random.Random(SEED)  # apart from `dice`, since timing decides how many are drawn
        self.options = ["links"] * links
        start = self.guest(600)
        for directory in self.twin, escrow.workspace:
            subprocess.run(start, cwd=directory, check=True, stdout=subprocess.DEVNULL)
        self.shell = Shell(escrow, "-s", "model")
        self.shell(f"guest() {{ {shlex.join(GUEST)} \"$@\"; }}")

    def guest(self, count):
        return [*GUEST, str(self.dice.random()), str(count), *self.options]

    def meanwhile(self, guest, verbs):
        """Runs the guest in the session, and random verbs until it ends. Returns the guest's output."""
        with ThreadPoolExecutor(1) as pool:
            output = pool.submit(self.shell, shlex.join(["guest", *guest[len(GUEST):]]))
            while not output.done():
                self.moves.choice(verbs)()
            return output.result()

    def truth_of(self, guest, directory):
        return subprocess.run(guest, cwd=directory, check=True, capture_output=True, text=True).stdout

    def some_paths(self):
        paths = [path for path in self.escrow.changes() if "\\" not in path]
        return self.moves.sample(paths, min(3, len(paths))) or ["none"]

    def attempt(self, *words, excuses=""):
        result = self.escrow(*words, code=None)
        said = result.stdout + result.stderr
        assert result.returncode == 0 or re.search("nothing is staged at|try again" + excuses, said), said

    def commit(self):
        self.attempt("commit", "--accept-risky")

    def commit_some(self):
        self.attempt("commit", "--accept-risky", *self.some_paths())

    def undo(self):
        self.attempt("undo", excuses="|no commit to undo|the session has changed it again")

    def discard(self):
        self.escrow("discard")

    def discard_some(self):
        self.attempt("discard", *self.some_paths())

    def rewind(self):
        self.escrow("rewind", self.moves.choice(self.escrow("checkpoint", "--list").stdout.split()[2::3]))

    def checkpoint(self):
        self.escrow("checkpoint")

    def on_host(self, directory):
        return set(self.escrow.host(LISTING, cwd=directory).stdout.splitlines())

    def view(self):
        if not self.options:
            assert self.shell(SHARED_NUMBERS) == ""
        return set(self.shell(LISTING).splitlines())


def assert_agree(seen, truth):
    lines = seen.splitlines()
    for number, (line, true_line) in enumerate(zip(lines, truth.splitlines())):
        assert agree(line, true_line), "\n".join([*lines[:number + 1][-12:], "and not", true_line])
    assert len(lines) == len(truth.splitlines())


# A commit of some names of a file parts them from the others, so the twin would no longer be the truth.
@pytest.mark.parametrize("links", [True, False], ids=["hard links", "partial commits"])
@pytest.mark.deadline(max(300, OPERATIONS // 10))
def test_the_command_notices_no_commit_and_no_undo(escrow, links):
    model = LiveModel(escrow, links)
    verbs = [model.commit, model.commit, model.undo, model.checkpoint] + [model.commit_some] * 2 * (not links)
    for _ in range(OPERATIONS // 500):
        guest = model.guest(500)
        assert_agree(model.meanwhile(guest, verbs), model.truth_of(guest, model.twin))
        assert model.view() == model.on_host(model.twin)
    escrow("commit", "--accept-risky")
    assert escrow.changes() == {}
    assert tree_of(escrow.workspace) == tree_of(model.twin)
    model.shell.finish()


@pytest.mark.deadline(max(300, OPERATIONS // 10))
def test_discards_and_rewinds_leave_one_sound_view_and_spare_the_scratch_files(escrow):
    model = LiveModel(escrow, links=False)
    scratch_twin = escrow.directory / "scratch"
    scratch_twin.mkdir()
    model.shell("mkdir -p ~/.cache/scratch")
    host = tree_of(escrow.workspace)
    for number in range(OPERATIONS // 1000):
        guest = model.guest(300)
        model.shell("cd ~/.cache/scratch")
        escrow("checkpoint")
        assert_agree(model.meanwhile(guest, [model.discard]), model.truth_of(guest, scratch_twin))
        model.shell("cd - > /dev/null")

        model.meanwhile(model.guest(200), [model.checkpoint])
        before = model.view()
        escrow("checkpoint", f"round-{number}")
        for _ in range(3):
            output = model.meanwhile(model.guest(300), [model.discard_some, model.rewind, model.checkpoint])
            assert "EIO" not in output and "Traceback" not in output
        escrow("rewind", f"round-{number}")
        assert model.view() == before
        assert tree_of(escrow.workspace) == host

        model.meanwhile(model.guest(300), [model.discard, model.discard_some, model.commit_some])
        seen = model.view()
        escrow("commit", "--accept-risky")
        assert model.on_host(escrow.workspace) == model.view() == seen
        host = tree_of(escrow.workspace)
    model.shell.finish()
