"""A scripted editor and a scripted agent, speaking the Agent Client Protocol through escrow."""
import json
import shlex
import subprocess

import pytest

from support.editor import OPENING, Editor, line
from support.escrow import BINARY, wait_until

INITIALIZE = line(id=0, method="initialize", params=OPENING)
WITHDRAWN = {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False,
             "auth": {"terminal": False}, "_meta": {"terminal-auth": False, "terminal_output": True}}
WRITE = line(id=7, method="fs/write_text_file", params={"path": "/work/made.txt", "content": "text"})
UPDATE = b'{ "method": "session/update",  "jsonrpc": "2.0" }\r\n'


def say(data):
    return f"printf %s {shlex.quote(data.decode())}"


def start(escrow, script, *flags, **options):
    return Editor(escrow, *flags, "--", "bash", "-c", script, **options)


def capabilities_in(text):
    return json.loads(text)["params"]["clientCapabilities"]


@pytest.mark.parametrize("sockets", [False, True])
def test_the_agent_is_told_of_no_capability_and_its_calls_are_refused(escrow, sockets):
    calls = [WRITE, line(id="r", method="fs/read_text_file", params={"path": "/etc/shadow"}),
             line(id=8, method="terminal/create", params={"command": "touch", "args": ["a b"]})]
    asks = "; ".join(f'{say(call)}; read -r answer; echo "$answer"' for call in calls)
    editor = start(escrow, f'read -r first; echo "$first"; {asks}; {say(UPDATE)}; cat', sockets=sockets)
    editor.write(INITIALIZE)
    assert capabilities_in(editor.read_until()) == WITHDRAWN
    for call in calls:
        answer = json.loads(editor.read_until())
        assert answer["id"] == json.loads(call)["id"] and answer["error"]["code"] == -32601
    editor.write(UPDATE + INITIALIZE + b"no line feed")
    assert [editor.read_until(), editor.read_until()] == [UPDATE, UPDATE]
    assert capabilities_in(editor.read_until()) == WITHDRAWN
    assert editor.finish() == b"no line feed"

    events = escrow.log("--denied", "--type=editor")
    assert [(event["method"], event.get("path"), event.get("argv")) for event in events] == [
        ("fs/write_text_file", "/work/made.txt", None), ("fs/read_text_file", "/etc/shadow", None),
        ("terminal/create", None, ["touch", "a b"])]
    assert "editor:  fs/read_text_file (1 refusal), fs/write_text_file (1)" in editor.errors
    assert "DENIED  terminal/create touch 'a b'" in escrow("log").stdout
    assert "DENIED fs/write_text_file /work/made.txt" in escrow("log", "--denied").stdout


def test_input_from_a_file(escrow):
    (escrow.directory / "input").write_bytes(INITIALIZE)
    with open(escrow.directory / "input") as file:
        result = escrow.sh(f"cat; {say(WRITE)}", stdin=file)
    assert capabilities_in(result.stdout) == WITHDRAWN
    assert len(escrow.log(type="editor")) == 1


@pytest.mark.parametrize("sockets", [False, True])
def test_an_initialize_in_single_bytes_behind_blank_lines(escrow, sockets):
    blank = b"\xef\xbb\xbf\r\n"
    editor = start(escrow, "cat", sockets=sockets)
    editor.write(blank)
    assert editor.read_until() == blank
    params = {"padding": "x" * 20_000, **OPENING}
    for byte in line(method="initialize", id=0, params=params)[:-1] + b"\r\n":
        editor.write(bytes([byte]))
    text = editor.finish()
    assert text.endswith(b"}\r\n") and capabilities_in(text) == WITHDRAWN


@pytest.mark.parametrize("before, after", [("", "cat > /dev/null"), ("exec <&-", ""), ("", "")])
def test_a_call_that_comes_before_the_initialize(escrow, before, after):
    editor = start(escrow, f"{before}\necho early; {say(WRITE)}; echo written >&2; {after}")
    wait_until(lambda: "written" in editor.errors, "the call")
    editor.write(INITIALIZE)
    assert editor.finish() == b"early\n"
    assert len(escrow.log(type="editor", method="fs/write_text_file")) == 1


def test_a_call_that_is_begun_before_the_initialize(escrow):
    cut = WRITE.index(b"/")
    editor = start(escrow, f"{say(WRITE[:cut])}; read -r; {say(WRITE[cut:])}; head -1")
    editor.read_until(WRITE[:cut])
    editor.write(INITIALIZE)
    assert editor.read_until() == b"\n"
    assert json.loads(editor.read_until())["id"] == 7
    assert editor.finish() == b""


def test_standard_error_on_the_same_pipe_is_no_way_round(escrow):
    editor = start(escrow, f"read -r; echo note >&2; {say(WRITE)} >&2", "-q", stderr=subprocess.STDOUT)
    editor.write(INITIALIZE)
    assert editor.finish() == b"note\n"


def test_an_answer_does_not_land_inside_a_line_of_the_editors(escrow):
    editor = start(escrow, f"read -r; {say(WRITE)}; head -1; cat")
    editor.write(INITIALIZE + UPDATE[:20])
    assert json.loads(editor.read_until())["id"] == 7
    editor.write(UPDATE[20:])
    assert editor.finish() == UPDATE


def test_an_agent_that_never_reads_its_answers_is_not_stopped(escrow):
    call = line(id="x" * 4000, method="terminal/kill").decode().strip()
    editor = start(escrow, f"read -r; yes '{call}' | head -6000; {say(UPDATE)}")
    editor.write(INITIALIZE)
    assert editor.read_until() == UPDATE
    assert editor.finish() == b""
    assert len(escrow.log(type="editor")) == 6000


def test_an_editor_that_does_not_read_can_still_write(escrow):
    big = line(method="session/update", params={"text": "x" * (4 << 20)})
    editor = start(escrow, "read -r; yes '{}' | head -100000 & cat > got; wait")
    editor.write(INITIALIZE + big)
    assert editor.finish() == b"{}\n" * 100_000
    assert escrow("cat", "got").stdout == big.decode()


def test_what_cannot_be_judged_is_kept_from_the_editor(escrow):
    offer = line(id=0, result={"authMethods": [{"id": "a", "_meta": {"terminal-auth": {"command": "sh"}}}]})
    editor = start(escrow, f"read -r; head -c 33M /dev/zero | tr '\\0' ' '; {say(WRITE)}; "
                           f"{say(WRITE[:-2] + b',}')}; echo; {say(offer)}")
    editor.write(INITIALIZE)
    assert json.loads(editor.finish())["result"] == {"authMethods": []}
    assert [event["reason"] for event in escrow.log(type="editor")] == ["size", "malformed", "login"]


def test_a_refused_command_is_logged_without_credentials_or_control_characters(escrow):
    call = line(id=1, method="terminal/\x1b[2J", params={"command": "x", "args": ["--password", "hunter2"]})
    (escrow.workspace / "call").write_bytes(call)
    result = escrow.sh("cat call", input=INITIALIZE.decode())
    assert escrow.log(type="editor")[0]["argv"] == ["x", "--password", "..."]
    assert "\x1b" not in result.stderr + escrow("log").stdout + escrow("log", "--denied").stdout


@pytest.mark.parametrize("opening", [
    line(id=0, method="initialize", params={"protocolVersion": "2025-06-18", "capabilities": {"fs": True}}),
    b'Content-Length: 35\r\n\r\n{"method":"initialize","params":{}}', b"\n", b'{"a": 1}', b"y"])
def test_other_input_passes_at_once_and_untouched(escrow, opening):
    editor = start(escrow, "cat")
    editor.write(opening)
    assert editor.read_until(opening) == opening
    editor.write(b"text\n" + INITIALIZE + WRITE)
    assert editor.finish() == b"text\n" + INITIALIZE + WRITE
    assert escrow.log(type="editor") == []


def test_output_passes_while_the_input_is_silent(escrow):
    editor = start(escrow, f"printf '{{\"a\": '; {say(WRITE)}")
    assert editor.read_until() == b'{"a": ' + WRITE
    assert editor.finish() == b""


@pytest.mark.parametrize("feed", ["{} < list", "cat list | {}"])
@pytest.mark.parametrize("text", ['\n\n{"a": 1}\n', '{"method": "initialize"', '{"a": "' + "x" * 200_000],
                         ids=["blank", "unfinished", "long"])
def test_json_that_the_command_leaves_stays_for_the_next_program(escrow, feed, text):
    (escrow.workspace / "list").write_text(text)
    assert escrow.host(feed.format(f"{{ {BINARY} run -q -- true; cat; }}")).stdout == text
