"""Programs that watch files inside the sandbox hear of what the person does outside."""
import os
from pathlib import Path

import pytest

from support import inotify
from support.inotify import Events


@pytest.fixture
def watch(escrow):
    escrow.host("mkdir -p src .config/deep; echo one > src/a; echo one > src/b; echo one > top")

    def start(*paths, first=":", flags=()):
        script = f'{first}\nexec python3 -c "$0" "$@"'
        program = Path(inotify.__file__).read_text()
        return Events(escrow.start("run", *flags, "--", "bash", "-c", script, program, *paths))
    return start


def inside(escrow, script):
    return escrow("exec", "--", "bash", "-c", script).stdout


def events_of(escrow, events):
    """The events so far: those before one that this causes."""
    escrow.host("mkdir mark")
    seen = events.until("create mark")[:-1]
    escrow.host("rmdir mark")
    events.until("delete mark")
    return seen


@pytest.mark.parametrize("is_cached", [False, True])
def test_each_kind_of_change_raises_its_event_and_is_neither_staged_nor_logged(escrow, watch, is_cached):
    events = watch(".", "src", first="cat src/* top src/new &> /dev/null" if is_cached else ":")
    for script, event, path, text in [
            ("echo new > src/new", "create src/new", "src/new", "new\n"),
            ("echo more >> src/a", "close_write src/a", "src/a", "one\nmore\n"),
            ("echo saved > tmp; mv tmp src/b", "moved_to src/b", "src/b", "saved\n"),
            ("vim -esN -u NONE -c 's/one/vim/' -c wq top", "modify top", "top", "vim\n"),
            ("chmod +x top", "attrib top", "top", "vim\n"),
            ("ln -s top link", "create link", "link", "vim\n"),
            ("rm src/a", "delete src/a", "src/a", "gone\n"),
            ("mkdir d; echo in > d/f", "create d", "d/f", "in\n"),
            ("mv d e", "create e", "e/f", "in\n"),
            ("rm -r e", "delete e", "e/f", "gone\n")]:
        escrow.host(script)
        events.until(event)
        assert inside(escrow, f"cat {path} || echo gone") == text
    assert inside(escrow, "ls -A; ls -A src").split() == [".config", "link", "src", "top", "b", "new"]
    assert escrow.changes() == {}
    assert not {"write", "create", "delete", "remove", "rename", "chmod"} & {e["type"] for e in escrow.log()}


def test_a_watcher_of_one_file_hears_of_its_edit_and_its_replacement(escrow, watch):
    events = watch("top", "src/a")
    escrow.host("echo two >> top")
    events.until("modify top")
    escrow.host("echo three > tmp; mv tmp top")
    events.until("delete_self top")
    escrow.host("rm src/a")
    events.until("delete_self src/a")


def test_a_directory_that_nothing_has_listed_can_be_watched(escrow, watch):
    events = watch(".config/deep", first="ls .config > /dev/null")
    escrow.host("touch .config/deep/new")
    events.until("create .config/deep/new")


def test_what_the_command_cannot_see_raises_nothing(escrow, watch):
    events = watch(".", first="echo agent > top", flags=["--hide=*.secret"])
    escrow.host("echo x > plans.secret; rm plans.secret; echo person > top")
    assert events_of(escrow, events) == []


def test_a_discard_and_a_rewind_are_heard_and_a_commit_is_not(escrow, watch):
    events = watch(".", "src", first="echo agent > top; echo new > src/new; rm src/a")
    escrow("discard")
    assert {"moved_to top", "delete src/new", "create src/a"} <= set(events_of(escrow, events))
    escrow("rewind", "discarded")
    assert {"moved_to top", "create src/new", "delete src/a"} <= set(events_of(escrow, events))
    escrow("commit")
    assert events_of(escrow, events) == []
    assert inside(escrow, "cat top; ls src") == "agent\nb\nnew\n"


def test_thousands_of_changes_beside_a_busy_command_drown_no_other_event(escrow, watch):
    events = watch(".", first="""ls src > /dev/null
        while :; do ls -l src; cat src/1*; echo x > src/own; done &> /dev/null &""")
    for number in range(6000):
        (escrow.workspace / f"src/{number}").write_text("x")
        if number % 2:
            os.unlink(escrow.workspace / f"src/{number - 1}")
    events_of(escrow, events)
    assert inside(escrow, "ls src | wc -l") == "3003\n"
    assert escrow.changes() == {"src/own": "added"}


RESTORES = ["echo two > src/a; echo one > src/a", "rm src/a; echo one > src/a", "sed -i s/one/one/ src/a",
            "cp -a src /tmp; cp -a /tmp/src ."]


@pytest.mark.parametrize("restore", RESTORES)
@pytest.mark.parametrize("edit, text", [("echo mine >> src/a", "one\nmine\n"), ("rm src/a", ""),
                                        ("sed -i s/one/mine/ src/a", "mine\n")])
def test_a_file_that_the_command_has_restored_follows_the_person_again(escrow, watch, restore, edit, text):
    events = watch(".", "src", first=f"{restore}; cat src/a > /dev/null")
    escrow.host(edit)
    assert any(event.endswith(" src/a") for event in events_of(escrow, events))
    assert inside(escrow, "cat src/a; true") == text
    assert escrow.changes() == {}
