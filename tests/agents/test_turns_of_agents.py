"""The turns of real agents, against a model that plays a script."""
import json
import shlex

import pytest

from support.claude_screen import KEY, ClaudeScreen
from support.escrow import wait_until
from support.scripted_model import Subagent, last_words
from support.terminal import Terminal

QUOTED = """echo "it's" > a.txt\ncat a.txt | wc -l"""
SCRIPT = {"first-prompt": [QUOTED], "second-prompt": [Subagent("sub-task")], "sub-task": ["echo s > s.txt"],
          "third-prompt": ["echo 3 >> a.txt"]}
CLAUDE = "claude --permission-mode default --allowedTools Bash Agent"
SCREENS = {  # the key's variable, the command, what it shows when it is ready, and how it compacts
    "claude": ("ANTHROPIC_API_KEY", CLAUDE, "for shortcuts", "/compact"),
    "claude-at-gateway": ("ANTHROPIC_API_KEY", CLAUDE, "for shortcuts", "/compact"),
    "codex": ("OPENAI_API_KEY", "codex -s workspace-write", "for shortcuts", "/compact"),
    "codex-over-websocket": ("OPENAI_API_KEY", "codex -s workspace-write", "for shortcuts", "/compact"),
    # The second word closes the list of suggestions, from which an early Enter would take /clear.
    "gemini": ("GEMINI_API_KEY", "gemini --yolo", "Type your message", "/compress now"),
    "opencode": ("ANTHROPIC_API_KEY", "opencode -m anthropic/claude-sonnet-4-5", "Ask anything", "/compact")}
HEADLESS = {"claude": "claude --dangerously-skip-permissions -p", "codex": "codex exec -s workspace-write",
            "gemini": "gemini --yolo -p", "opencode": "opencode run -m anthropic/claude-sonnet-4-5"}


def outline(escrow):
    return [(turn["prompt"], turn["commands"],
             [change["path"] for change in turn["changes"] if not change["path"].startswith(".git/")])
            for turn in json.loads(escrow("turns", "--json").stdout)]


def wait_for_idle_codex(escrow):
    """Codex shows its last words before it ends the turn, and takes a prompt that comes between into it."""
    def is_idle():
        events = escrow("exec", "--", "sh", "-c", "grep -rh event_msg ~/.codex/sessions", code=None).stdout
        return 0 < events.count('"task_started"') == events.count('"task_complete"')

    wait_until(is_idle, "the end of Codex's turn")


@pytest.mark.parametrize("agent", SCREENS)
def test_three_prompts_with_a_subagent_and_a_compaction(escrow, scripted_model, agent):
    variable, command, ready, compact = SCREENS[agent]
    escrow.env[variable] = KEY
    escrow.host("echo Be kind. > AGENTS.md")
    if agent.endswith("gateway"):
        escrow.env["ANTHROPIC_BASE_URL"] = "https://gateway.test"
    scripted_model.script.update(SCRIPT)
    scripted_model.takes_websockets = agent.endswith("websocket")
    with Terminal(escrow) as screen:
        def submit(line, answer):
            screen.submit(line, answer)
            if agent.startswith("codex"):
                wait_for_idle_codex(escrow)

        screen.enter(f"escrow run {shlex.join(map(str, scripted_model.flags))} -- {command}")
        screen.expect(ready)
        submit("first-prompt about @AGENTS.md now", last_words("first-prompt"))
        submit("second-prompt", last_words("second-prompt"))
        wait_until(lambda: "sub-task" in scripted_model.finished, "the subagent")
        submit(compact, lambda: scripted_model.compactions)
        escrow("comment", "a.txt", "Count in walruses")
        submit("third-prompt", last_words("third-prompt"))
        assert "Count in walruses" in "".join(scripted_model.bodies)
        assert outline(escrow) == [("first-prompt about @AGENTS.md now", [QUOTED], ["a.txt"]),
                                   ("second-prompt", SCRIPT["sub-task"], ["s.txt"]),
                                   ("third-prompt", SCRIPT["third-prompt"], ["a.txt"])]
        assert {each["path"]: each["turns"] for each in escrow.status()["changes"]}["a.txt"] == [1, 3]
    uses_websocket = any(headers["Upgrade"] and "third-prompt" in body
                         for (_, headers), body in zip(scripted_model.heads, scripted_model.bodies))
    assert uses_websocket == scripted_model.takes_websockets


@pytest.mark.parametrize("agent", HEADLESS)
def test_the_story_of_four_tool_calls_fits_on_one_screen(escrow, scripted_model, agent):
    commands = ["echo one > a.txt", "cat a.txt", "sed -i s/one/two/ a.txt", "git status --short"]
    scripted_model.script["the-task"] = commands
    escrow("run", *scripted_model.flags, "--", *HEADLESS[agent].split(), "the-task",
           env={SCREENS[agent][0]: KEY}, timeout=180)
    assert outline(escrow) == [("the-task", commands, ["a.txt"])]
    story = escrow("log").stdout
    assert [line.partition(" $ ")[2] for line in story.splitlines() if " $ " in line] == commands
    assert "turn 1: the-task" in story and len(story.splitlines()) <= 24, story


def test_a_deleted_untracked_file_is_rewound_while_claude_stays_open(escrow, scripted_model):
    escrow.host("echo my only copy > notes.txt")
    with ClaudeScreen(escrow, scripted_model) as claude:
        claude.start()
        claude.ask("add a feature", "echo feature > feature.py")
        claude.ask("tidy up", "rm notes.txt")
        assert escrow("diff", "--turn", "2", "--name-status").stdout == "D\tnotes.txt\n"
        escrow("rewind", "turn-1")
        claude.ask("read my notes", "cat notes.txt feature.py")
        assert json.loads(scripted_model.outputs[-1])["content"] == "my only copy\nfeature"
        assert "went back to the checkpoint" in "".join(scripted_model.bodies)
        assert [(prompt, paths) for prompt, _, paths in outline(escrow)] == \
            [("add a feature", ["feature.py"]), ("tidy up", ["notes.txt"]), ("read my notes", [])]
        assert "notes.txt" not in escrow.changes()
    assert len(escrow.log(type="run")) == 1


def test_a_fork_of_an_open_claude_continues_its_conversation(escrow, scripted_model):
    with ClaudeScreen(escrow, scripted_model, "-s", "open") as claude:
        claude.start()
        claude.ask("apricot", "echo 1 > file")
        wait_until(lambda: escrow("exec", "--", "sh", "-c", "grep -r APRICOT ~/.claude/projects",
                                  code=None).stdout, "the transcript")
        escrow("fork", "other")
        claude.ask("banana", "echo 2 >> file")
        scripted_model.bodies.clear()
        scripted_model.script["cherry"] = ["echo 3 >> file"]
        escrow("run", "-s", "other", "--", *HEADLESS["claude"].split(), "--continue", "cherry", timeout=180)
        assert "apricot" in "".join(scripted_model.bodies) and "banana" not in "".join(scripted_model.bodies)
        assert [prompt for prompt, _, _ in outline(escrow)] == ["apricot", "cherry"]
        assert [escrow("cat", "-s", name, "file").stdout for name in ("open", "other")] == \
            ["1\n2\n", "1\n3\n"]
