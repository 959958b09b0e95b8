"""Whom the server of `escrow review --web` answers, and what it says of files of every kind."""
import http.client
import json
import re
import signal
import socket
from urllib.parse import urlsplit

import pytest

from support.review import serve, stage


class Client:
    def __init__(self, escrow, *flags):
        self.url = urlsplit(serve(escrow, *flags))

    def call(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.url.netloc, timeout=60)
        connection.request(method, path if path.startswith("/") else self.url.path + path, body, headers)
        return connection.getresponse()

    def get(self, path):
        return json.load(self.call("GET", path))

    def post(self, path, body, **headers):
        return self.call("POST", path, body, Origin=f"http://{self.url.netloc}", **headers)

    def item(self, name):
        found, = [item for item in self.get("review/none")["items"] if item["name"] == name]
        return self.get(f"item/{found['id']}/100")


def changed_lines(item):
    return [line["sign"] + "".join(piece[1:] for piece in line["pieces"])
            for hunk in item["hunks"] for line in hunk["lines"] if line["sign"] != " "]


def test_it_answers_only_its_own_page(escrow):
    stage(escrow, {"a.svg": b"<svg/>"})
    client = Client(escrow)
    assert client.url.hostname == "127.0.0.1"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("192.0.2.1", client.url.port))
    with socket.create_connection(("127.0.0.1", client.url.port)) as silent:
        silent.send(b"GET /")
        review = client.get("review/none")
    discard = "discard/" + review["version"]
    refused = [client.call("GET", "/"), client.call("GET", f"/{'0' * 32}/"),
               client.call("GET", "", Host="a.test"), client.call("GET", "live", Origin="http://a.test"),
               client.call("POST", discard), client.call("POST", discard, Origin="null"),
               client.call("POST", discard, Origin="http://127.0.0.1")]
    assert [each.status for each in refused] == [403] * 7
    assert client.call("GET", discard).status == 404 and escrow.changes() == {"a.svg": "added"}
    policy = client.call("GET", "").headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    picture = client.call("GET", f"image/{review['items'][0]['id']}/new").headers
    assert picture["Content-Security-Policy"].endswith("sandbox")
    assert picture["Content-Disposition"] == "attachment"
    assert urlsplit(serve(escrow)).path != client.url.path
    assert "cannot listen" in escrow("review", "--web", "--port", str(client.url.port), code=1).stderr


def test_every_route_has_every_guard(escrow):
    stage(escrow, {"a": b"a\n"})
    client = Client(escrow)
    live, version = client.get("live"), client.get("review/none")["version"]
    routes = client.get("routes")["routes"]
    assert len(routes) > 30
    before = escrow.stored_bytes()
    own = f"http://{client.url.netloc}"
    for route in routes:
        method, path = route["method"], re.sub(r":\w+", "1", route["path"].replace(":version", version))
        for address in path, live["address"] + path:
            refused = [client.call(method, f"/{address}", Origin=own),
                       client.call(method, f"/{'0' * 32}/{address}", Origin=own),
                       client.call(method, address, Origin="http://a.test"),
                       client.call(method, address, Origin="http://a.test", Host="a.test"),
                       client.call("POST", address)]
            assert [each.status for each in refused] == [403] * 5, route
            assert client.call(method, address, Origin=own, **{"Escrow-Session": "other"}).status == 410
            # A GET, which another site could cause, runs no action.
            answer = client.call("GET", address)
            assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'"), route
            assert answer.headers["X-Content-Type-Options"] == "nosniff"
            assert "html" not in answer.headers["Content-Type"]
    assert escrow.stored_bytes() == before and escrow.changes() == {"a": "added"}


def test_an_address_reaches_only_a_session_of_the_store(escrow):
    stage(escrow, {"a": b"a\n"}, "-s", "one")
    stage(escrow, {"b": b"b\n"}, "-s", "two")
    client = Client(escrow, "-s", "one")
    two, one = client.get("sessions")["sessions"]
    assert [client.get(each + "review/none")["session"] for each in ("", two["address"])] == ["one", "two"]
    for address in "s/../one/", one["address"].replace("one", "%2e%2e"), one["address"].replace("one", "no"):
        assert client.call("GET", address + "review/none").status == 400
    escrow("rm", "--force", "one")
    escrow("start", "-s", "one")
    assert client.post("stop", "", **{"Escrow-Session": one["instance"]}).status == 410
    assert client.get("live")["running"] and client.get("review/none")["items"] == []


def test_the_timeline_keeps_an_early_denial_and_says_what_it_left_out(escrow):
    escrow.sh("curl -s https://other.test/; for n in {1..10200}; do : > a$n; : > /usr/x; done 2>&-; :")
    client = Client(escrow)
    while (timeline := client.get("timeline/5/request/other.test"))["more"]:
        pass
    [denial] = timeline["moments"]
    assert denial["denied"] and denial["rule"] == "other.test" and timeline["dropped"] > 0
    assert {"first", "moments", "hosts", "more"} <= client.get("activity/0").keys()


def test_writes_that_are_apart_in_time_have_their_own_times(escrow):
    escrow.sh(": > a; : > b; read -t 1.1 <> <(:); : > c")
    moments = Client(escrow).get("timeline/9/write/")["moments"]
    assert moments[-1]["lines"] == ["create c"] and moments[0]["time"] < moments[-1]["time"]


def test_ctrl_c_ends_it(escrow):
    server = escrow.start("review", "--web")
    server.stdout.readline()
    server.send_signal(signal.SIGINT)
    assert server.wait(60) == -signal.SIGINT


def test_bad_answers_change_nothing(escrow):
    stage(escrow, {"a": b"a\n"})
    client = Client(escrow)
    review = client.get("review/none")
    commit, name = "commit/" + review["version"], review["items"][0]["id"]
    answers = [(commit, name), (commit, f"{name} x"), (commit, f"{name} yn"), (commit, "other y"),
               ("commit/old", f"{name} y"), ("discard/old", ""), ("undo", "")]
    assert [client.post(*each).status for each in answers] == [400, 400, 400, 409, 409, 409, 409]
    assert escrow.changes() == {"a": "added"}


def test_files_of_every_kind_show_sensibly(escrow):
    escrow.host(r"""seq 2000000 > large; printf 'a\r\nb\r\n' > dos; printf 'a\n' > unix; printf '\0' > binary
                    echo text > link""")
    escrow.sh(r"""sed -i 's/^1000000$/million/' large; seq 2000000 > added; printf 'a\r\nc\r\n' > dos
                  printf 'a\r\n' > unix; printf '\0\1' > binary; ln -sf dos link""")
    client = Client(escrow)
    large, added, dos, link = map(client.item, ["large", "added", "dos", "link"])
    assert changed_lines(large) == ["-1000000", "+million"] and large["hunks"][0]["old"] == 999996
    assert changed_lines(added)[:2] == ["+1", "+2"] and "only the first" in added["notes"][0]
    assert (changed_lines(dos), dos["notes"]) == (["-b", "+c"], ["Lines end in CR LF"])
    assert changed_lines(client.item("unix")) == ["-a", r"+a\r"]
    assert client.item("binary")["notes"] == ["Binary, from 1 B to 2 B"]
    assert (changed_lines(link), link["notes"]) == (["-text"], ["A symlink to dos"])


def test_a_damaged_request_is_shown_beside_the_others(escrow, web):
    escrow.sh("curl -s -d x https://api.test/a https://api.test/b", *web.flags, "--hold=api.test")
    file, = escrow.state.glob("workspaces/*/*/outbox/1.*")
    file.write_text("junk")
    client = Client(escrow)
    damaged, sound = [item["name"] for item in client.get("review/none")["items"]]
    assert file.name in json.dumps(client.item(damaged)) and sound == "POST https://api.test/b"
