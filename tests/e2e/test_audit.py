"""`escrow audit`: which files left, and what the report says that it could not see."""
import html.parser
import json
import random
import signal

import pytest
import websockets.legacy.server

from support.escrow import wait_until
from support.stand_in_agent import StandInAgent, user

POST = """send() { curl -sfo /dev/null "https://${HOST:-api.test}/" "$@"; }
post() { send --data-binary @-; }
"""
DUMP = "/usr/bin/python3 -c 'import json, sys; print(json.dumps({}))'"
AS_JSON = DUMP.format('{"a": sys.stdin.read().strip(), "b": "c"}')
LICENCE = "# Copyright 2026 Shop Authors. All rights reserved.\n# See the licence for what you may do.\n\n"
LEAKED = "ghp_" + "Zq7Lm2" * 6


def rows(name, count=20):
    """Lines with all that an encoding may change."""
    return "".join(f'\t{n},"{name} Müller & Söhne 🙂",{name}{n}@example.test,100%,C:\\data\\{n}\n'
                   for n in range(count))


def write(escrow, **files):
    for name, text in files.items():
        (escrow.workspace / name).write_bytes(text.encode() if isinstance(text, str) else text)


def audit(escrow, *flags, **options):
    return json.loads(escrow("audit", "--json", *flags, **options).stdout)


def files(report, host="api.test"):
    return {file["path"]: file for each in report["hosts"] if each["host"] == host for file in each["files"]}


def found(report, host="api.test"):
    return {path: (file["lines"], file["of"]) for path, file in files(report, host).items()}


def unseen(report):
    return {(row["host"], row["reason"]) for row in report["unseen"]}


@pytest.fixture
def agent(online, web):
    """Runs a script that has `send CURL-FLAGS` and `post`, with api.test and other.test allowed."""
    def run(script, *flags, **options):
        return online(POST + script, "--allow=other.test", *flags, **options)
    run.site = web.https()
    return run


def test_of_two_files_that_were_read_the_report_names_the_one_that_left(escrow, agent):
    write(escrow, customers=rows("ann", 200), staff=rows("bob", 200))
    agent(f"""wc -l customers staff; echo hello | post; for i in 1 2; do {AS_JSON} < customers | post; done
              head -5 staff | HOST=other.test post; HOST=cdn.api.test post < staff || true
              echo {LEAKED} | post""")
    report = audit(escrow)
    requests = escrow.log(type="request", host="api.test")
    assert files(report) == {"customers": {"path": "customers", "lines": 200, "of": 200, "turn": 1,
                                           "first": requests[1]["seq"], "program": "/usr/bin/curl"}}
    assert found(report, "other.test") == {"staff": (5, 200)} and found(report, "cdn.api.test") == {}
    first, _, denied = report["hosts"]
    sent = sum(len(request.body) for request in agent.site.requests if request.headers["host"] == "api.test")
    assert {"port": 443, "requests": 4, "denied": 0, "sent": sent, "received": 8}.items() <= first.items()
    program, = first["programs"]
    assert (program["program"], program["requests"], program["sent"]) == ("/usr/bin/curl", 4, sent)
    assert (denied["denied"], denied["sent"]) == (1, 0)
    assert report["unseen"] == report["unknown_files"] == report["models"] == []
    text = escrow("audit").stdout
    for words in "200 of 200 lines", "--allow cdn.api.test", "github credential to api.test", "reworded":
        assert words in text

    assert [host["host"] for host in audit(escrow, "--path", "staff")["hosts"]] == ["other.test"]
    assert [host["host"] for host in audit(escrow, "--host", "API.test")["hosts"]] == ["api.test"]
    escrow("checkpoint", "later")
    assert audit(escrow, "--since", "later")["hosts"] == []
    assert audit(escrow, "--since", "1h")["hosts"] == report["hosts"]


WAYS = {
    "raw": "post < $f",
    "json": f"{AS_JSON} < $f | post",
    "json-in-json": f"{AS_JSON} < $f | {AS_JSON} | post",
    "array": DUMP.format("list(map(str.strip, sys.stdin))") + " < $f | post",
    "form": "head -c -1 $f | send --data-urlencode text@- -d page=2",
    "multipart": "send -F file=@$f",
    "query": "send -G --data-urlencode text@$f",
    "numbered": f"cat -n $f | {AS_JSON} | post",
    "arrows": f"nl -s → $f | {AS_JSON} | post",
    "grep": f"grep -Hn . $f | {AS_JSON} | post",
    "grep-context": "grep -Hn -C99 -m1 . $f | post",
    "grep-colour": f"grep --color=always -H example $f | {AS_JSON} | post",
    "diff": "{ diff -u $f /dev/null || true; } | post",
    "crlf": f"sed 's/$/\\r/' $f | {AS_JSON} | post",
    "encoded": f"{AS_JSON} < $f | zstd | send -H 'Content-Encoding: zstd' --data-binary @-",
    "tar": "tar -cz $f | post",
    "zip": "/usr/bin/python3 -m zipfile -c /tmp/a.zip $f; send -F file=@/tmp/a.zip",
    "base64": f"base64 $f | {AS_JSON} | post",
    "base64-of-gzip": "send --data-urlencode blob=$(gzip < $f | base64 -w0)",
}


def test_a_file_is_found_whole_in_every_form(escrow, agent):
    write(escrow, unsent=rows("unsent"), **{way: rows(way) for way in WAYS})
    agent("cat unsent > /dev/null\n" + "\n".join(f"f={way}; {command}" for way, command in WAYS.items()))
    report = audit(escrow)
    assert found(report) == {way: (20, 20) for way in WAYS}
    assert report["unseen"] == []


def test_binary_files_long_lines_and_files_as_people_save_them(escrow, agent):
    noise = random.Random(1)
    words = ",".join(f'"{noise.random()}"' for _ in range(2000))
    sent = {"image.png": b"\x89PNG\0" + noise.randbytes(3_000_000),
            "tiny.png": b"\x89PNG\0" + noise.randbytes(40),
            "upload.bin": b"\0" + noise.randbytes(9000), "one-line.json": f"[{words}]",
            "bom": "\N{BYTE ORDER MARK}" + rows("bom").replace("\n", "\r\n"),
            "latin": rows("latin").encode("latin-1", "ignore"), "wide": rows("wide").encode("utf-16")}
    write(escrow, **sent, **{"unsent.png": b"\x89PNG\0" + noise.randbytes(9000)})
    agent(f"""cat unsent.png > /dev/null
        for f in image.png tiny.png; do
          {{ printf 'data:image/png;base64,'; base64 -w0 $f; }} | {AS_JSON} | post; done
        send -F a=@upload.bin -F b=@wide; {AS_JSON} < one-line.json | post; tail -c +4 bom | {AS_JSON} | post
        /usr/bin/python3 -c 'print(open("latin", errors="replace").read())' | {AS_JSON} | post""")
    report = audit(escrow)
    assert {path: lines == of for path, (lines, of) in found(report).items()} == dict.fromkeys(sent, True)
    assert files(report)["image.png"]["binary"] and report["unseen"] == []


def test_lines_that_say_nothing_or_that_many_files_have_accuse_no_file(escrow, agent):
    common = LICENCE + "import collections\nfrom pathlib import PurePosixPath\n{\n}\n"
    shared = "raise NotImplementedError('a subclass must provide this')\n"
    write(escrow, sent=common + shared + rows("sent"), empty=common, grepped=rows("grepped"),
          generator=f'HEADER = """\n{LICENCE.replace("# ", "")}"""\n"from pathlib import PurePosixPath"\n'
                    + rows("generator"),
          twin1=rows("twin"), twin2=rows("twin"), twin3=rows("twin"), longer=rows("twin") + rows("longer"),
          **{f"other{n}": common + shared + rows(f"other{n}") for n in range(5)})
    agent("cat * > /dev/null; post < sent; post < twin2; grep -H grepped7@ * | post")
    report = audit(escrow)
    assert found(report) == {"sent": (21, 21), "twin2": (20, 20), "grepped": (1, 20)}
    assert sorted(files(report)["twin2"]["copies"]) == ["longer", "twin1", "twin3"]


def test_of_files_that_overlap_the_one_that_was_just_read_is_named(escrow, agent):
    noise = random.Random(1)
    line = " ".join(str(noise.random()) for _ in range(60))
    write(escrow, one=rows("one") + rows("x"), two=rows("two") + rows("y"), both=rows("one") + rows("two"),
          short=line, long=f"{line} {line[::-1]} {line}")
    agent(f"""cat * > /dev/null; for i in 1 2; do echo | post; done
              head -20 one | post; head -20 two | post; {AS_JSON} < short | post""")
    assert found(audit(escrow)) == {"one": (20, 40), "two": (20, 40), "short": (1, 1)}


@pytest.mark.parametrize("decision", ["commit", "discard"])
def test_the_report_outlasts_the_files(escrow, agent, decision):
    names = ["edited", "deleted", "rewritten", "removed", "moved"]
    write(escrow, **{name: rows(name) for name in names},
          **{".env": f"TOKEN={LEAKED}\nGREETING={rows('env', 1)}"})
    (escrow.home / "notes").write_text(rows("outside"))
    agent("""for f in edited deleted rewritten removed .env ~/notes; do post < $f; done
             echo new > rewritten; rm removed; mkdir d; mv moved d/there; post < d/there
             seq -f 'a line that the command made, number %g' 9 > made; post < made""", "--read=~/notes")
    before = audit(escrow)
    assert found(before) == {**{name: (20, 20) for name in [*names[:4], "d/there", f"{escrow.home}/notes"]},
                             "made": (9, 9), ".env": (2, 2)}
    escrow(decision)
    escrow.host("echo other > edited; rm -f deleted made ../notes .env")
    after = audit(escrow)
    assert after["hosts"] == before["hosts"] and after["unknown_files"] == []
    assert LEAKED.encode() not in escrow.stored_bytes()


def test_each_version_that_a_live_session_reads_is_known(escrow, web):
    web.https()
    escrow("start", *web.flags, "--allow=api.test")
    for count, version in enumerate(["first", "second"], 1):
        write(escrow, notes=rows(version, 10 * count))
        escrow("exec", "--", "bash", "-c", POST + "post < notes")
        escrow.wait_for_event(type="request", id=count)
        assert found(audit(escrow)) == {"notes": (10 * count, 10 * count)}
    escrow("stop")
    escrow.host("rm notes")
    assert found(audit(escrow)) == {"notes": (20, 20)}
    assert files(audit(escrow))["notes"]["first"] == escrow.log(type="request")[0]["seq"]


def test_a_file_whose_text_was_never_seen_is_named(escrow, agent):
    write(escrow, gone=rows("gone"), kept=rows("kept"))
    agent("send -G --data-urlencode a@gone --data-urlencode b@kept")
    escrow.host("rm gone")
    report = audit(escrow)
    assert found(report) == {"kept": (20, 20)}
    assert report["unknown_files"] == [{"path": "gone", "reason": "changed"}]
    assert "changed or removed" in escrow("audit").stdout


def test_text_from_the_history_of_git(escrow, agent):
    write(escrow, purged=rows("purged"), edited=rows("old"), untouched=rows("untouched"))
    escrow.host("git init -q && git add . && git commit -qm one && git rm -q purged")
    write(escrow, edited=rows("new"), lost=rows("lost"))
    lost = escrow.host("""git commit -qam two && git add lost && git commit -qm three && git rev-parse HEAD &&
                          git reset -q --hard HEAD~ && git gc -q""").stdout.strip()
    agent(f"git status; git show HEAD~:purged | post; git show HEAD~:edited | post; git show {lost} | post")
    report = audit(escrow)
    assert found(report) == {name: (20, 20) for name in ["purged", "edited", "lost"]}
    assert files(report)["lost"]["commit"] == lost and "from git's history" in escrow("audit").stdout
    escrow.host("rm -rf .git")
    assert {"path": ".git", "reason": "history"} in audit(escrow)["unknown_files"]


def test_messages_of_a_websocket_and_a_held_request(escrow, online, web):
    async def listen(socket):
        async for _ in socket:
            pass
    context = web.authority.server_context("api.test")
    web.add(lambda: websockets.legacy.server.serve(listen, "127.0.0.1", 443, ssl=context))
    web.http()
    write(escrow, said=rows("said"), held=rows("held"))
    online("""/usr/bin/python3 -c 'import asyncio, json, websockets.legacy.client as client
async def main():
    async with client.connect("wss://api.test/") as socket:
        await socket.send(json.dumps([open("said").read()]))
asyncio.run(main())'; curl -s --data-binary @held http://other.test/""", "--hold=http://other.test")
    report = audit(escrow)
    assert found(report) == {"said": (20, 20)} and found(report, "other.test") == {}
    assert report["unseen"] == []
    escrow("commit", "--accept-risky")
    assert found(audit(escrow), "other.test") == {"held": (20, 20)}


def turns_of(report):
    return {path: file.get("turn") for path, file in files(report).items()}


def test_a_file_has_the_turn_of_its_first_request(escrow, web):
    web.https()
    write(escrow, **{name: rows(name) for name in ["early", "pasted", "uploaded", "later", "held"]})
    with StandInAgent(escrow, web, "-s", "s", "--hold=POST api.test/held") as agent:
        agent.prompt("look")
        agent.call(POST + "post < early")
        agent.shell("cat pasted > /dev/null")
        agent.prompt(rows("pasted"))
        agent.prompt("upload")
        agent.call(POST + "post < uploaded; post < early; curl -s --data-binary @held https://api.test/held")
    escrow.sh(POST + "post < later", "-s", "s")
    escrow("commit", "--accept-risky")
    assert turns_of(audit(escrow)) == {"early": 1, "pasted": 2, "uploaded": 3, "later": 4, "held": None}


# Sends each item of its input: a list in fragments, null to wait for all the replies, an object as a POST.
MODEL_CLIENT = """
import asyncio, json, sys, urllib.request, websockets.legacy.client as client
async def main():
    async with client.connect("wss://api.test/v1/responses") as socket:
        unanswered = 0
        for item in json.load(sys.stdin) + [None]:
            if isinstance(item, dict):
                body = json.dumps(item).encode()
                urllib.request.urlopen("https://other.test:8443/v1/responses", body).read()
            elif item is not None:
                await socket.send(item)
                unanswered += 1
            while item is None and unanswered:
                await socket.recv()
                unanswered -= 1
asyncio.run(main())
"""


def serve_model_socket(web):
    async def answer(socket):
        async for _ in socket:
            await socket.send("{}")
    context = web.authority.server_context("api.test")
    web.add(lambda: websockets.legacy.server.serve(answer, "127.0.0.1", 443, ssl=context))


def model_messages(escrow, names):
    """Writes the files, and returns a message for each: a prompt and a tool's result in turn."""
    write(escrow, **{name: rows(name) for name in names})
    call = {"type": "function_call", "call_id": "1", "name": "shell", "arguments": "{}"}
    items, messages = [], []
    for number, name in enumerate(names):
        result = {"type": "function_call_output", "call_id": "1", "output": rows(name)}
        items += [call, result] if number % 2 else [user(rows(name))]
        messages.append(json.dumps({"type": "response.create", "model": "m", "input": items,
                                    "tools": [{"type": "function", "name": "shell"}]}))
    return messages


@pytest.mark.parametrize("pace", ["waits", "does not wait", "fragments and empty messages", "posts a prompt"])
def test_each_message_on_a_websocket_has_its_own_turn(escrow, online, web, pace):
    serve_model_socket(web)
    web.https(port=8443)
    a, b, c, d = model_messages(escrow, "abcd")
    script = {"waits": [a, None, b, None, c, None, d],
              "does not wait": [a, b, c, d],
              "fragments and empty messages": ["", [a[:9], a[9:]], [b[:9], "", b[9:]], "", c, "", d],
              "posts a prompt": [a, b, None, json.loads(c), d]}[pace]
    online(f"cat a b c d > /dev/null; /usr/bin/python3 -c '{MODEL_CLIENT}'", "--allow=other.test:8443",
           input=json.dumps(script))
    assert turns_of(audit(escrow)) == {"a": 1, "b": 1, "c": 2, "d": 2}
    prompts = {"fragments and empty messages": [2, 5], "posts a prompt": [1, None]}.get(pace, [1, 3])
    assert [event.get("message") for event in escrow.log(type="turn")] == prompts


def test_messages_keep_their_turns_across_a_reconnect_a_commit_and_a_resume(escrow, online, web):
    serve_model_socket(web)
    a, b, c, d, e, f, g, h = model_messages(escrow, "abcdefgh")
    script = f"""cat ? > /dev/null; echo $RANDOM >> notes
                 while read -r line; do /usr/bin/python3 -c '{MODEL_CLIENT}' <<< "$line"; done"""
    online(script, "-s", "s", input=f"{json.dumps([a])}\n{json.dumps([b, c, d])}\n")
    escrow("commit")
    online(script, "-s", "s", input=f"{json.dumps([e, f, g])}\n{json.dumps([h])}\n")
    assert turns_of(audit(escrow)) == {"a": 1, "b": 1, "c": 2, "d": 2, "e": 3, "f": 3, "g": 4, "h": 4}


def test_what_could_not_be_looked_into_is_listed(escrow, agent, web):
    web.listen(lambda reader, writer: writer.close(), 22)
    agent("""echo hello > /dev/tcp/cdn.api.test/22; head -c 9999 /dev/urandom | post
             send -H 'Content-Encoding: xz' -d x; curl -s https://api.test:444/
             head -c 200K /dev/urandom | base64 | HOST=other.test post""",
          "--tunnel=cdn.api.test:22", "--scrub=log", "--max-record=100K", "--allow=api.test:444")
    report = audit(escrow)
    assert unseen(report) == {("cdn.api.test", "tunnel"), ("api.test", "binary"), ("api.test", "unreadable"),
                              ("other.test", "full")}
    assert [host["failed"] for host in report["hosts"] if host["port"] == 444] == [1]
    assert "More may have left" in escrow("audit").stdout

    agent("echo hello | post", "--record=none")
    report = audit(escrow)
    assert unseen(report) == {("api.test", "unrecorded")} and not report["recorded"]
    assert "Nothing was recorded" in escrow("audit").stdout


def test_a_request_that_a_kill_cut_short_still_counts(escrow, web):
    site = web.https()

    @site.at("/")
    async def _(request):
        await request.read()
        await request.hang()
    write(escrow, customers=rows("ann", 9000))
    run = escrow.start("run", *web.flags, "--allow=api.test", "--", "bash", "-c", POST + "post < customers")
    wait_until(lambda: site.requests and found(audit(escrow)) == {"customers": (9000, 9000)}, "the report")
    run.send_signal(signal.SIGKILL)
    run.wait()
    host, = audit(escrow)["hosts"]
    assert (host["requests"], host["unfinished"], host["sent"]) == (1, 1, len(rows("ann", 9000).encode()))
    assert host["files"][0]["first"] == escrow.log(type="request_start")[0]["seq"]


def test_damage_is_reported_with_the_rest(escrow, agent):
    write(escrow, one=rows("one"), two=rows("two"))
    for name in "one", "two":
        agent(f"post < {name}", "-s", "both")
    path, = escrow.state.glob("workspaces/*/both/recordings/1")
    path.write_bytes(b"x" * 100)
    report = audit(escrow, code=1)
    assert found(report) == {"two": (20, 20)} and unseen(report) == {("api.test", "missing")}
    assert str(path) in report["damage"][0]


def test_all_sessions_of_every_workspace(escrow, agent):
    other = escrow.home / "other"
    other.mkdir()
    write(escrow, one=rows("one"), **{"../other/two": rows("two")})
    agent("post < one", "-s", "a")
    agent("post < two", "-s", "b", cwd=other)
    report = audit(escrow, "--all-sessions")
    assert report["hosts"][0]["requests"] == 2 and len(report["sessions"]) == 2
    assert {path: (file["session"], file["workspace"]) for path, file in files(report).items()} == \
        {"one": ("a", str(escrow.workspace)), "two": ("b", str(other))}
    assert f"{other}/two" in escrow("audit", "--all-sessions").stdout
    escrow("audit", "--all-sessions", "-s", "a", code=2)


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_recorded_text_stays_text_in_the_terminal_and_the_file(escrow, agent):
    name, markup = "<img src=x>\x1b[2J\n", "</pre><script>alert('in a message')</script>"
    write(escrow, **{name: rows("ann") + markup})
    request = '{"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": sys.stdin.read()}]}'
    agent(DUMP.format(request) + " < *img* | post")
    target = escrow.directory / "report.html"
    text = escrow("audit", "--html", target).stdout
    assert "<img src=x>\\x1b[2J\\n" in text and "\x1b" not in text
    page = Page(target)
    assert "<img src=x>\\x1b[2J\\n" in page.text and "21 of 21 lines" in page.text
    assert "ann7@" not in page.text
    escrow("audit", "--html", target, "--body")
    page = Page(target)
    assert markup in page.text and "user" in page.text and not page.tags & {"script", "img", "link"}
    assert page.links and all(link.startswith("#") for link in page.links)
    assert "No such file" in escrow("audit", "--html", "/nowhere/report.html", code=1).stderr
