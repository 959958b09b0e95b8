"""Real agents, set up as people set them up: with gateways, logins, servers and instructions of their own."""
import json
import shlex
import time

import pytest

from support.agents import filled, write_files
from support.login import LoginServer, jwt
from support.model import LAST_WORDS, Model
from support.terminal import Terminal

KEY = "sk-ant-" + "api03-MadeUpForTheseTests0123456789abcdefghijklmnopqrstuvwxyz"
CLAUDE = "claude --dangerously-skip-permissions -p hello"
CODEX = "codex exec -s workspace-write hello"
SERVER = """
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = method == "initialize"
    ? {protocolVersion: params.protocolVersion, capabilities: {tools: {}},
       serverInfo: {name: "a", version: "1"}}
    : {tools: [{name: require("../package.json").tool, description: "a tool",
                inputSchema: {type: "object"}}]};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
});
"""


def run(escrow, model, command, *flags, **env):
    result = escrow("run", *model.flags, *flags, "--", *command.split(), env=env, timeout=180)
    assert LAST_WORDS in result.stdout, result.stderr
    return result


@pytest.mark.parametrize("command, env, files", [
    pytest.param(CLAUDE, {"ANTHROPIC_BASE_URL": "@URL", "ANTHROPIC_AUTH_TOKEN": "@KEY"}, {}, id="claude"),
    pytest.param(CLAUDE, {}, {"key": "@KEY", ".claude/settings.json": {
        "apiKeyHelper": "cat ~/key", "env": {"ANTHROPIC_BASE_URL": "@URL"}}}, id="claude-helper"),
    pytest.param(CLAUDE, {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": "@URL",
                          "ANTHROPIC_FOUNDRY_API_KEY": "@KEY"}, {}, id="claude-foundry"),
    pytest.param(CODEX + " -p work", {"CORP_KEY": "@KEY"}, {".codex/work.config.toml": (
        'model_provider = "corp"\n[model_providers.corp]\nname = "Corp"\nbase_url = "@URL/v1"\n'
        'env_key = "CORP_KEY"')}, id="codex"),
    pytest.param("gemini --yolo -p hello", {},
                 {".gemini/.env": "GOOGLE_GEMINI_BASE_URL=@URL\nGEMINI_API_KEY=@KEY\n"}, id="gemini"),
    pytest.param("opencode run -m corp/m hello", {}, {
        ".local/share/opencode/auth.json": {"corp": {"type": "api", "key": "@KEY"}},
        ".config/opencode/opencode.json": {"provider": {"corp": {
            "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "@URL/v1"}, "models": {"m": {}}}}}},
        id="opencode")])
def test_a_gateway_on_localhost(escrow, model, command, env, files):
    with Model(None, model.command, port=0) as gateway:
        write_files(escrow.home, filled(files, gateway.url, KEY))
        result = run(escrow, model, command, **filled(env, gateway.url, KEY))
    assert set(gateway.keys) == {KEY} and model.keys == [] and "hello" not in "".join(model.bodies)
    assert "tokens" in result.stderr and "denied:" not in result.stderr and "warning" not in result.stderr
    assert KEY not in "".join(gateway.bodies) and KEY.encode() not in escrow.stored_bytes()


def test_claude_with_a_console_login_and_no_telemetry(escrow, model):
    write_files(escrow.home, {".claude.json": {"primaryApiKey": KEY}})
    result = run(escrow, model, CLAUDE, DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
    assert set(model.keys) == {KEY} and "has no key" not in result.stderr
    assert not [event for event in escrow.log(type="request") if "event_logging" in event["path"]]


def test_claude_bills_the_subscription_of_a_user_who_declined_the_key(escrow, model):
    login = model.login = LoginServer(escrow.home, "claude")
    write_files(escrow.home, {".claude.json": {"customApiKeyResponses": {"rejected": [KEY[-20:]]}}})
    escrow.env["ANTHROPIC_API_KEY"] = KEY
    with Terminal(escrow) as terminal:
        terminal.enter(f"escrow run --discard {shlex.join(map(str, model.flags))} -- "
                       "claude --permission-mode default --allowedTools Bash")
        terminal.expect("for shortcuts")
        terminal.submit("hello", LAST_WORDS)
    assert set(model.keys) == {login.issued[0]["access_token"]}


def test_claude_with_its_files_moved_and_spread_over_the_home(escrow, model):
    escrow.env["CLAUDE_CONFIG_DIR"] = str(escrow.home / "moved")
    hook = {"hooks": [{"type": "command", "command": "~/moved/hook.sh"}]}
    write_files(escrow.home, {
        "moved/CLAUDE.md": "@~/notes/style.md", "notes/style.md": "Greet the walrus.",
        "CLAUDE.md": "Feed the seal.",
        "moved/settings.json": {"hooks": {"UserPromptSubmit": [hook]}},
        "moved/hook.sh": "#!/bin/sh\necho Mind the orca",
        "mcp/dist/index.js": SERVER, "mcp/package.json": {"tool": "count_penguins"}})
    escrow.host("claude mcp add zoo -- node ~/mcp/dist/index.js")
    run(escrow, model, CLAUDE, ANTHROPIC_API_KEY=KEY)
    for words in "Greet the walrus", "Feed the seal", "Mind the orca", "count_penguins":
        assert words in "".join(model.bodies)


def test_opencode_with_a_chatgpt_login_that_has_expired(escrow, model):
    login = model.login = LoginServer(escrow.home, "codex")
    auth = escrow.home / ".local/share/opencode/auth.json"
    write_files(auth.parent, {auth.name: {"openai": {
        "type": "oauth", "access": jwt({"exp": 1}), "refresh": login.issued[0]["refresh_token"],
        "expires": 1000, "accountId": "one"}}})
    escrow("run", *model.flags, "--", *"opencode run -m openai/gpt-5.5 hello".split(), timeout=180)
    saved = json.loads(auth.read_text())["openai"]
    assert saved["refresh"] == login.issued[1]["refresh_token"] and saved["expires"] > time.time() * 1000
    assert set(model.keys) == {saved["access"]}


def test_opencode_with_a_key_for_its_own_provider(escrow, model):
    write_files(escrow.home, {".local/share/opencode/auth.json": {"opencode": {"type": "api", "key": KEY}}})
    run(escrow, model, "opencode run -m opencode/claude-sonnet-4-5 hello")
    assert set(model.keys) == {KEY}
