"""The page of `escrow review --web`, in Chromium. scripts/test-browser runs these."""
import pytest

from support.browser import Browser
from support.escrow import wait_until
from support.gates import finish, start
from support.review import numbers, png, serve, stage


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as instance:
        yield instance


@pytest.fixture
def page(chromium, escrow):
    chromium.complaints()
    yield chromium
    assert chromium.complaints() == []
    chromium.driver.get("about:blank")


@pytest.fixture
def edited(escrow):
    file = escrow.workspace / "a.py"
    file.write_bytes(numbers())
    stage(escrow, {"a.py": numbers(2, 20, 39), "new": b"new\n"})
    return file


def test_hunks_are_picked_committed_and_undone(escrow, page, edited):
    page.open(serve(escrow))
    page.click(".hunk button.y", 1)
    page.click(".hunk button.n", 2)
    assert page.texts("mark") == [" changed"] * 3
    page.click("#commit")
    page.expect("#notice.done", "committed")
    assert edited.read_bytes() == numbers(20)
    assert escrow("cat", "a.py").stdout.encode() == numbers(2, 20)
    assert escrow.changes() == {"a.py": "modified", "new": "added"}
    page.click("#undo")
    page.expect("#notice.done", "undone")
    assert edited.read_bytes() == numbers()
    assert escrow("cat", "a.py").stdout.encode() == numbers(2, 20, 39)


def test_the_keyboard_is_enough(escrow, page, edited):
    page.open(serve(escrow))
    page.expect(".hunk")
    light = page.all("body")[0].value_of_css_property("background-color")
    page.press("vt")
    page.expect("table.split tr", "20line 2020line 20 changed")
    assert page.all("body")[0].value_of_css_property("background-color") != light
    page.press("yykn" "yy" "C")
    page.expect(".empty", "Nothing is staged")
    assert edited.read_bytes() == numbers(2, 39)
    assert (escrow.workspace / "new").exists()


def test_accepting_everything_leaves_out_what_is_risky(escrow, page):
    stage(escrow, {"plain.py": b"return 'a'  # b\n", ".envrc": b"x\n"})
    page.open(serve(escrow))
    page.expect(".keyword", "return")
    assert (page.texts(".string"), page.texts(".comment")) == (["'a'"], ["# b"])
    assert page.texts(".card h3") == [".envrc", "plain.py"]
    page.expect(".risk", "would run in your shell")
    page.click("#accept-all")
    page.click("#commit")
    page.expect("#notice.done")
    assert escrow.changes() == {".envrc": "added"}
    page.click("#discard")
    page.click("#confirm-yes")
    page.expect("#notice.done", "discarded")
    assert escrow.changes() == {} and not (escrow.workspace / ".envrc").exists()


def test_what_changed_since_is_shown_again_and_not_committed(escrow, page, edited):
    page.open(serve(escrow))
    page.click("#accept-all")
    stage(escrow, {"new": b"swapped\n"}, "-c")
    page.click("#commit")
    page.expect(".code", "swapped")
    page.expect("#notice.stale", "nothing was done")
    assert len(page.texts(".fresh")) == 1 and edited.read_bytes() == numbers()
    page.click("#commit")
    page.expect("#notice.done")
    assert edited.read_bytes() == numbers(2, 20, 39) and escrow.changes() == {"new": "added"}


def test_names_and_contents_never_run(escrow, page):
    script = "<script>document.title='ran'</script>"
    name = "<img src=x onerror=document.title='ran'>" + script
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{script}</svg>'
    stage(escrow, {name: f"{script}\n\\x41 \x1b\u202e".encode() + b"\xff", "a.svg": svg.encode()})
    page.open(serve(escrow))
    page.expect(".code", r"\x41 \x1b<U+202E>\xff" "no newline at the end")
    page.expect(".code", svg)
    assert name in page.texts(".card h3") and script in page.texts(".code")
    wait_until(lambda: page.all("figure img")[0].get_property("naturalWidth") == 9, "the picture")
    page.click("#show-activity")
    page.expect("#moments", script)
    assert len(page.all("script")) == 1 and page.driver.title != "ran"
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "deny"})
    page.driver.get(page.all("figure img")[0].get_property("src"))
    assert page.all("svg") == [] and page.driver.title != "ran"


def test_a_changed_picture_shows_both_versions(escrow, page):
    (escrow.workspace / "logo").write_bytes(png(3, 3, lambda x, y: (0, 0, 0)))
    stage(escrow, {"logo": png(5, 5, lambda x, y: (9, 9, 9))})
    page.open(serve(escrow))
    wait_until(lambda: [each.get_property("naturalWidth") for each in page.all("figure img")] == [3, 5],
               "both pictures")


def test_any_of_many_files_can_be_reached_and_any_line_of_a_long_one(escrow, page):
    escrow.sh("mkdir d; touch d/{1000..1500}; seq 4000 > d/long")
    page.open(serve(escrow))
    page.expect(".card")
    assert len(page.all(".card")) < 100 and len(page.all(".row")) < 100
    page.press("/long\n")
    page.expect(".card.current h3", "d/long")
    page.click(".card.current button.more")
    page.expect(".card.current tr:last-child .code", "4000")


def test_the_timeline_and_the_chart_follow_a_run(escrow, page, web):
    web.https()
    run = escrow.start("run", *web.flags, "--allow=api.test", "--", "sh", "-c",
                       "echo ready; read go; echo x > made;"
                       "curl -s https://api.test/a https://other.test/; read go")
    run.stdout.readline()
    page.open(serve(escrow))
    page.expect("#running")
    print(file=run.stdin, flush=True)
    page.expect(".card h3", "made")
    page.press("2")
    page.expect("li.write", "create made")
    page.expect("li.request", "GET api.test/a  200")
    page.expect(".host", "other.test1 denied")
    page.expect(".host", "api.test1 request")
    assert page.all("#discard")[0].is_enabled()


def test_a_waiting_request_is_approved_or_denied_while_the_command_runs(escrow, page, web):
    site = web.https()
    run = start(escrow, """echo; for body in '<script>one</script>' two; do
                             curl -so /dev/null -w '%{http_code} ' -d "$body" https://api.test/pay; done""",
                *web.flags, "--ask=POST api.test")
    run.stdout.readline()
    page.open(serve(escrow))
    page.expect(".question h3", "POST https://api.test/pay")
    assert page.texts(".sent-body") == ["<script>one</script>"] and site.requests == []
    page.click(".question .primary")
    page.expect(".sent-body", "two")
    page.click(".question .danger")
    assert finish(run) == "200 403 "
    assert [request.body for request in site.requests] == [b"<script>one</script>"]
    page.press("2")
    page.expect("li.command", "https://api.test/pay")


def test_a_held_request_is_sent_only_if_it_is_accepted_itself(escrow, page, web, online):
    site = web.https()
    online("touch a; for n in 1 2; do curl -sd $n https://api.test/$n; done", "--hold=POST api.test")
    page.open(serve(escrow))
    page.expect(".card h3", "POST https://api.test/2")
    page.click("#accept-all")
    page.click(".card .head button.y", 2)
    page.click("#commit")
    page.click("#confirm-yes")
    page.expect("#notice.done")
    assert [request.body for request in site.requests] == [b"2"] and escrow.changes() == {}
    assert page.texts(".card h3") == ["POST https://api.test/1"]
