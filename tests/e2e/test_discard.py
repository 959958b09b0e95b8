"""A discard can be brought back, unless it is told to purge."""
import re

import pytest

from support.mounts import with_mount
from support.terminal import Terminal

WORK = {"edited": "modified", "gone": "deleted", "new": "added"}


@pytest.fixture
def project(escrow):
    escrow.host("echo old | tee edited > gone")
    escrow.sh("echo precious | tee edited new > ~/report; rm gone", "-s", "w")
    return escrow


@pytest.mark.parametrize("words", ["discard", "discard new gone", "run -s w --discard -- true"])
def test_it_says_how_to_bring_the_work_back(project, words):
    result = project(*words.split())
    assert "escrow rewind discarded -s w" in result.stdout + result.stderr
    assert "new" not in project.changes()
    project("rewind", "discarded")
    assert project.changes() == WORK and project("cat", "~/report").stdout == "precious\n"
    project("commit")
    assert project.host("cat *").stdout == "precious\nprecious\n"


@pytest.mark.parametrize("between", [
    ["discard"], ["run -s w --discard -- touch other"], ["run -s w -- touch other", "commit"],
    ["run -s w -- touch other", "commit", "undo"], ["run -s w -- sh -c echo>new", "checkpoint later"]])
def test_the_checkpoint_outlasts_what_discards_nothing_of_the_sessions(project, between):
    project("discard")
    for words in between:
        project(*words.split())
    project("rewind", "discarded")
    assert project.changes() == WORK and project("cat", "new").stdout == "precious\n"


def test_what_stays_staged_does_not_change_the_checkpoint(project):
    project("discard", "new")
    project.sh("echo later >> edited", "-s", "w")
    left = re.search(r"checkpoint (\d+)", project("rewind", "discarded").stdout)[1]
    assert project("cat", "edited").stdout == "precious\n"
    project("rewind", left)
    assert project("cat", "edited").stdout == "precious\nlater\n"


def test_the_next_discard_takes_its_place_and_frees_its_room(project):
    project("discard")
    project.sh("echo second > other", "-s", "w")
    project("discard")
    assert project("checkpoint", "--list").stdout.split()[2:] == ["discarded"]
    assert b"precious\n" not in project.stored_bytes()
    project("rewind", "discarded")
    assert project.changes() == {"other": "added"}


def test_undo_keeps_its_meaning(project):
    project("commit", "new")
    project("discard")
    project("undo")
    assert project.changes() == {"new": "added"} and not (project.workspace / "new").exists()


@pytest.mark.parametrize("steps", [
    ["discard --purge"], ["discard", "discard --purge"], ["discard new", "discard --purge edited gone"]])
def test_a_purge_leaves_nothing(project, steps):
    for words in steps:
        said = project(*words.split()).stdout
    assert "rewind" not in said and project.changes() == {}
    project("rewind", "discarded", code=2)
    assert project.stored_bytes().count(b"precious\n") == ("edited" in words)  # the report, outside


def test_a_run_that_discards_only_its_own_work_leaves_nothing(escrow):
    escrow.sh("echo $((6 * 7))-times > new", "--discard")
    assert b"42-times" not in escrow.stored_bytes()


def test_a_purge_works_on_a_full_disk(escrow):
    escrow.state.mkdir(parents=True)
    result = with_mount(escrow, f"-t tmpfs -o size=1m tmpfs {escrow.state}", f"""
        escrow run -q -s w -- sh -c 'head -c 600000 /dev/zero > large'
        cat /dev/zero > {escrow.state}/filler
        set -e; escrow discard --purge; escrow status --json
        head -c 500000 /dev/zero > {escrow.state}/more""")
    assert '"changes":[]' in result.stdout


def test_held_requests_come_back_too(escrow, web):
    escrow.sh("curl -sd hello https://api.test/send", *web.flags, "--hold", "POST api.test")
    escrow("discard")
    assert escrow.status()["pending"] == []
    escrow("rewind", "discarded")
    escrow("rewind", "discarded")
    assert [held["path"] for held in escrow.status()["pending"]] == ["/send"]
    escrow("discard", "--purge")
    assert escrow.status()["pending"] == [] and not list(escrow.state.rglob("*.held"))


def test_the_prompt_asks_first(escrow):
    with Terminal(escrow) as terminal:
        terminal.enter("escrow run -- touch new")
        for answer in "", "y":
            terminal.expect_prompt("[k]eep for later >")
            assert escrow.changes() == {"new": "added"}
            terminal.enter("x")
            terminal.expect_prompt("[y/N]")
            terminal.enter(answer)
        terminal.expect("escrow rewind discarded")
    assert escrow.changes() == {}


def test_a_whole_discard_names_the_checkpoints_that_it_drops(escrow):
    escrow.sh("touch one two")
    escrow("checkpoint", "tests-pass")
    assert "gone" not in escrow("discard", "one").stdout
    assert "These checkpoints are gone: tests-pass\n" in escrow("discard").stdout
