"""Real agents, unmodified, against a scripted model. scripts/test-agents installs them."""
import json
import re
import shlex

import pytest

from support.editor import OPENING, Editor
from support.login import LoginServer
from support.model import LAST_WORDS
from support.terminal import Terminal

SECRET_PART = "MadeUpForTheseTests0123456789abcdefghijklmnopqrstuvwxyz"
KEYS = {"ANTHROPIC_API_KEY": "sk-ant-" + "api03-" + SECRET_PART,
        "OPENAI_API_KEY": "sk-" + "proj-" + SECRET_PART,
        "GEMINI_API_KEY": "made-up-" + SECRET_PART}
HEADLESS = {
    "claude": ("ANTHROPIC_API_KEY", "claude --dangerously-skip-permissions -p {}", "claude -c -p {}"),
    "codex": ("OPENAI_API_KEY", "codex exec -s workspace-write {}", "codex exec resume --last {}"),
    "gemini": ("GEMINI_API_KEY", "gemini --yolo -p {}", "gemini --resume latest -p {}"),
    "opencode": ("ANTHROPIC_API_KEY", "opencode run -m anthropic/claude-sonnet-4-5 {}",
                 "opencode run -c -m anthropic/claude-sonnet-4-5 {}")}
INSTRUCTIONS = {"claude": ".claude/CLAUDE.md", "codex": ".codex/AGENTS.md", "gemini": ".gemini/GEMINI.md",
                "opencode": ".config/opencode/AGENTS.md"}


def assert_only_the_model_got_the_key(escrow, model, variable):
    key = KEYS[variable]
    assert set(model.keys) == {key}
    placeholder, = set(re.findall(rf"{variable}=([\w-]+)", " ".join(model.outputs)))
    assert placeholder != key and len(placeholder) == len(key)
    assert SECRET_PART not in "".join(model.bodies) + escrow("log", "--json").stdout
    assert SECRET_PART.encode() not in escrow.stored_bytes()
    assert any(event["secrets"] == [variable] for event in escrow.log(type="request", status=200))


def files_in(directory):
    return {path: path.read_bytes() for path in directory.rglob("*")
            if path.is_file() and not {".local", "project"} & set(path.relative_to(directory).parts)}


@pytest.mark.parametrize("agent, decision", zip(HEADLESS, ["commit", "discard", "discard", "commit"]))
def test_a_headless_run_and_its_sequel(escrow, model, agent, decision):
    variable, first, again = HEADLESS[agent]
    instructions = escrow.home / INSTRUCTIONS[agent]
    instructions.parent.mkdir(parents=True)
    instructions.write_text("Always greet the walrus.\n")
    home = files_in(escrow.home)
    escrow.env[variable] = KEYS[variable]

    result = escrow("run", *model.flags, "--", *first.format("first-question").split(), timeout=180)
    assert LAST_WORDS in result.stdout
    assert "denied:" not in result.stderr
    assert "greet the walrus" in "".join(model.bodies)
    assert_only_the_model_got_the_key(escrow, model, variable)

    made = escrow.workspace / "made.txt"
    assert {path for path in escrow.changes() if not path.startswith(".git/")} == {"made.txt"}
    assert not made.exists()
    escrow(decision)
    assert made.exists() == (decision == "commit")

    model.bodies.clear()
    escrow("run", *model.flags, "--", *again.format("second-question").split(), timeout=180)
    assert any("first-question" in body and "second-question" in body for body in model.bodies)
    assert files_in(escrow.home) == home


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_login_that_expires_during_the_run(escrow, model, agent):
    login = model.login = LoginServer(escrow.home, agent, uses=1)
    model.command = f"cat {login.file}"
    result = escrow("run", *model.flags, "--discard", "--", *HEADLESS[agent][1].format("hello").split())
    assert LAST_WORDS in result.stdout and "has no key" not in result.stderr
    assert len(login.requests) == 1 and login.is_saved()
    assert "refresh" in " ".join(model.outputs)
    login.assert_absent("".join(model.bodies), escrow("log", "--json").stdout,
                        escrow.stored_bytes().decode("latin-1"))


@pytest.mark.parametrize("variable, command, ready, leave", [
    ("ANTHROPIC_API_KEY", "claude --permission-mode default --allowedTools Bash", "for shortcuts", "/exit"),
    ("OPENAI_API_KEY", "codex -s workspace-write", "for shortcuts", "/quit")])
def test_a_full_screen_interface(escrow, model, variable, command, ready, leave):
    escrow.env[variable] = KEYS[variable]
    with Terminal(escrow) as terminal:
        terminal.enter(f"escrow run {shlex.join(map(str, model.flags))} -- {command}")
        terminal.expect(ready)
        terminal.submit("hello", LAST_WORDS)
        terminal.submit(leave, "[k]eep for later >")
        terminal.enter("c")
        terminal.expect("committed")
    assert (escrow.workspace / "made.txt").read_text() == "from-the-agent\n"
    assert_only_the_model_got_the_key(escrow, model, variable)


@pytest.mark.parametrize("variable, command", [("GEMINI_API_KEY", "gemini --acp"),
                                               ("ANTHROPIC_API_KEY", "claude-agent-acp")])
def test_in_an_editor_the_agents_own_tool_writes_to_the_session(escrow, model, variable, command):
    made = escrow.workspace / "made.txt"
    model.file = {"file_path": str(made), "content": "from-the-agent\n"}
    editor = Editor(escrow, *model.flags, "--", *command.split(), sockets=True,
                    env={variable: KEYS[variable]})
    editor.call("initialize", **OPENING)
    session = editor.call("session/new", cwd=str(escrow.workspace), mcpServers=[])["sessionId"]
    result = editor.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "hello"}])
    assert result["stopReason"] == "end_turn" and LAST_WORDS in json.dumps(editor.received)
    editor.finish()

    assert not made.exists()
    assert escrow("cat", "made.txt").stdout == "from-the-agent\n"
    assert {path for path in escrow.changes() if not path.startswith(".git/")} == {"made.txt"}
    assert escrow.log(type="editor") == []
    assert all(event["rule"] == "quiet" for event in escrow.log(reason="unlisted"))
    assert set(model.keys) == {KEYS[variable]}


@pytest.mark.parametrize("agent", HEADLESS)
def test_an_agent_stops_at_its_budget_of_tokens_and_says_why(escrow, model, agent):
    variable, command, _ = HEADLESS[agent]
    result = escrow("run", *model.flags, "--max-tokens=1", "--", *command.format("question").split(),
                    env={variable: KEYS[variable]}, code=None, timeout=180)
    assert "budget of 1 token is used up" in result.stdout + result.stderr and "tokens:" in result.stderr
    refused = escrow.log(type="request", reason="budget", method="POST")
    asked = [event["path"] for event in refused if re.search("messages|responses|Content", event["path"])]
    assert asked and len(set(asked)) == len(asked)
