"""Interactive programs, job control and the prompt, on a real terminal."""
import os
import signal

import pytest

from support.escrow import wait_until
from support.processes import descendants
from support.terminal import Terminal

QUESTION = "[k]eep for later >"


@pytest.fixture
def terminal(escrow):
    with Terminal(escrow) as instance:
        yield instance


def start_shell(terminal):
    terminal.enter("escrow run -q --env 'PS1=inside> ' -- bash --norc")
    terminal.expect_prompt("inside>")


def test_a_resize_reaches_the_command(terminal):
    start_shell(terminal)
    terminal.enter("stty size")
    terminal.expect("50 150")
    terminal.tmux("resize-window", "-x", "91", "-y", "37")
    terminal.enter("until [ \"$(stty size)\" = '37 91' ]; do :; done; echo size-$((1 + 1))")
    terminal.expect("size-2")


def test_ctrl_c_interrupts_the_command(terminal):
    terminal.enter("escrow run -q -- sh -c 'echo ready-$((1 + 1)); exec sleep 1000'; echo code-$?")
    terminal.expect("ready-2")
    terminal.press("C-c")
    terminal.expect("code-130")


def test_ctrl_z_and_fg_work_on_the_run(terminal):
    terminal.enter("escrow run -q -- sh -c 'echo ready-$((1 + 1)); read x; echo got-$x'")
    terminal.expect("ready-2")
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.expect_prompt()
    terminal.enter("fg")
    terminal.enter("word")
    terminal.expect("got-word")


def test_a_shell_inside_has_its_own_jobs(terminal):
    start_shell(terminal)
    terminal.enter("sh -c 'echo ready-$((1 + 1)); exec sleep 1000'")
    terminal.expect("ready-2")
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.expect_prompt("inside>")


def test_a_background_run_waits_for_the_keyboard(terminal):
    terminal.enter("set -b; escrow run -q -- sh -c 'read x; echo got-$x' &")
    terminal.expect("Stopped")
    terminal.enter("fg")
    terminal.enter("word")
    terminal.expect("got-word")


def test_a_pager_after_the_run_keeps_the_keyboard(terminal):
    terminal.enter("escrow run -q -- seq 1000000 | less; echo code-$?")
    terminal.expect("\n49\n")
    terminal.press("q")
    terminal.expect("code-0")


def test_vim_edits_a_file(escrow, terminal):
    terminal.enter("escrow run -q -- vim -u NONE -N note.txt; echo code-$?")
    terminal.expect('"note.txt" [New]')
    terminal.press("i", "hello", "Escape")
    terminal.enter(":wq")
    terminal.expect("code-0")
    assert escrow("cat", "note.txt").stdout == "hello\n"
    assert escrow.changes() == {"note.txt": "added"}


@pytest.mark.parametrize("victim", ["command", "supervisor"])
def test_the_terminal_is_restored_however_the_run_ends(escrow, terminal, victim):
    # A shell that edits lines repairs the settings itself, so a plain one watches.
    (escrow.directory / "watch").write_text(r"""
        before=$(stty -g)
        escrow run -q -- sh -c 'stty raw -echo; printf "\033[?1049h\033[?25lready"; exec sleep 1000'
        until [ "$(stty -g)" = "$before" ]; do :; done
        echo restored""")
    terminal.enter(f"sh {escrow.directory}/watch")
    terminal.expect("ready")
    assert (terminal.state("alternate_on"), terminal.state("cursor_flag")) == ("1", "0")
    _, supervisor, *rest = descendants(int(terminal.state("pane_pid")))
    os.kill(supervisor if victim == "supervisor" else rest[-1], signal.SIGKILL)
    wait_until(lambda: (terminal.state("alternate_on"), terminal.state("cursor_flag")) == ("0", "1"), "modes")
    terminal.enter("clear; echo $((40 + 2))-done")
    terminal.expect("42-done")


def test_a_hangup_ends_the_run_and_keeps_its_work(escrow, terminal):
    terminal.enter("escrow run -- sh -c 'touch new; echo ready-$((1 + 1)); exec sleep 1000'")
    terminal.expect("ready-2")
    terminal.tmux("kill-server")
    wait_until(lambda: not escrow.status()["running"], "the run to end")
    assert escrow.changes() == {"new": "added"}


def test_the_command_cannot_type_into_the_terminal(terminal):
    script = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')"
    terminal.enter(f'escrow run -q -- python3 -c "{script}"')
    terminal.expect("Operation not permitted")


@pytest.mark.parametrize("key, on_host, staged", [("c", True, {}), ("x", False, {}),
                                                  ("k", False, {"new": "added"})])
def test_the_prompt_decides(escrow, terminal, key, on_host, staged):
    terminal.enter("escrow run -- sh -c 'echo line-$((1 + 1)) > new; exit 4'; echo code-$?")
    terminal.expect_prompt(QUESTION)
    terminal.enter("d")
    terminal.expect("+line-2")
    terminal.expect_prompt(QUESTION)
    terminal.enter(key)
    if key == "x":
        terminal.expect_prompt("[y/N]")
        terminal.enter("y")
    terminal.expect("code-4")
    assert (escrow.workspace / "new").exists() == on_host
    assert escrow.changes() == staged


def test_a_terminals_report_cannot_answer_the_prompt(escrow, terminal):
    terminal.enter(r"""escrow run -- sh -c 'touch new; printf "\033[c"'""")
    terminal.expect(QUESTION)
    terminal.press("Enter")
    wait_until(lambda: terminal.screen().count(QUESTION) == 2, "the question again")
    terminal.enter("k")
    terminal.expect("Kept")
    assert not (escrow.workspace / "new").exists()


@pytest.mark.parametrize("verb", ["status", "diff", "log --type create", r"cat $'\e]2;forged\a'", "ls"])
def test_text_from_the_command_stays_text(escrow, terminal, verb):
    name = "\x1b]2;forged\a"
    escrow("run", "--", "sh", "-c", f'echo "{name}" >"{name}"')
    terminal.enter(f"escrow {verb}; echo code-$?")
    terminal.expect("code-0")
    assert "]2;forged" in terminal.screen().split("\n", 1)[1]
    assert terminal.state("pane_title") != "forged"
