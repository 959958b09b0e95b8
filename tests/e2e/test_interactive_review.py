"""`escrow review` and `commit -p`, on a real terminal and through a pipe."""
import re

import pytest

from support.escrow import wait_until
from support.gates import finish, pending, start, wait_for_pending
from support.review import numbers, stage
from support.terminal import Terminal


@pytest.fixture
def terminal(escrow):
    with Terminal(escrow) as instance:
        yield instance


@pytest.fixture
def edited(escrow):
    file = escrow.workspace / "a"
    file.write_bytes(numbers())
    stage(escrow, {"a": numbers(2, 20, 39), "b": b"b\n"})
    return file


def answer(terminal, *steps):
    """Each step is the text of a question, then a key."""
    for question, key in zip(steps[::2], steps[1::2]):
        wait_until(lambda: re.search(re.escape(question) + r".*\?\]$", terminal.screen().rstrip()),
                   lambda: f"{question!r} in\n{terminal.screen()}", 20)
        terminal.press(key)


def shown(escrow, name):
    return escrow("cat", name, text=False, errors=None).stdout


def test_hunks_are_accepted_rejected_and_skipped_with_single_keys(escrow, terminal, edited):
    terminal.enter("escrow review; echo code-$?; stty -a")
    answer(terminal, "hunk 1 of 3", "?")
    terminal.expect("reject: drop it")
    answer(terminal, "hunk 1 of 3", "n", "hunk 2 of 3", "k", "hunk 1 of 3", "y", "hunk 2 of 3", "n",
           "hunk 3 of 3", "s", "Accept this", "n", "1 accepted and drop 2", "y")
    terminal.expect("code-0")
    terminal.expect(" icanon")
    assert edited.read_bytes() == numbers(2) and shown(escrow, "a") == numbers(2, 39)
    assert escrow.changes() == {"a": "modified"}
    escrow("undo")
    assert edited.read_bytes() == numbers() and shown(escrow, "a") == numbers(2, 20, 39)
    assert escrow.changes() == {"a": "modified", "b": "added"}


def test_the_count_is_of_the_hunks_that_were_committed(escrow, edited):
    result = escrow("commit", "-p", "a", input="yss")
    assert "1 file changed (+1 -1)" in result.stdout + result.stderr


def test_a_rejected_hunk_goes_even_if_none_is_accepted(escrow, edited):
    escrow("review", "a", input="sns" "y")
    assert edited.read_bytes() == numbers() and shown(escrow, "a") == numbers(2, 39)
    escrow("commit")
    assert edited.read_bytes() == numbers(2, 39)


def test_neither_ctrl_c_nor_a_terminals_report_commits(escrow, terminal, edited):
    terminal.enter("escrow review; echo code-$?")
    answer(terminal, "hunk 1 of 3", "a", "Accept this", "y")
    terminal.expect("2 accepted")
    terminal.tmux("send-keys", "-l", "\x1b[?2026;2$y")
    terminal.press("C-c")
    terminal.expect("code-3")
    assert "nothing was changed" in terminal.screen()
    assert edited.read_bytes() == numbers() and len(escrow.changes()) == 2


def test_a_file_is_edited_first(escrow, terminal, edited):
    terminal.enter("EDITOR='sed -i s/39.changed/39\\ mine/' escrow review a; echo code-$?")
    answer(terminal, "hunk 1 of 3", "n", "hunk 2 of 3", "e")
    terminal.expect("+line 39 mine")
    answer(terminal, "Accept this", "y", "1 accepted", "y")
    terminal.expect("code-0")
    assert edited.read_bytes() == numbers(20).replace(b"39", b"39 mine")
    assert escrow.changes() == {"b": "added"} and list(escrow.state.rglob("edit-*")) == []


def test_an_edit_that_is_not_committed_is_kept(escrow, edited):
    output = escrow("review", "b", input="eyn", env={"EDITOR": "echo mine >"}, code=3).stdout
    assert open(output.split()[-1]).read() == "mine\n"
    assert "editor (false) failed" in escrow("review", "b", input="eq", env={"EDITOR": "false"}).stdout


@pytest.mark.parametrize("keys, result", [("yy", "agent\n"), ("ny", "mine\n"), ("eyy", "mine\nagent\n")])
def test_a_conflict_is_settled_by_its_answer(escrow, keys, result):
    escrow.host("echo old > a")
    escrow.sh("echo agent > a")
    escrow.host("echo mine > a")
    assert "-mine\n" in escrow("review", input=keys, env={"EDITOR": "sed -i '/^[<=>]/d'"}).stdout
    assert (escrow.workspace / "a").read_text() == result and escrow.changes() == {}


@pytest.mark.parametrize("change", [lambda escrow: escrow.sh("echo later > b", "-c"),
                                    lambda escrow: escrow.host("echo later > b")])
def test_what_changed_since_is_shown_again(escrow, terminal, edited, change):
    terminal.enter("escrow review; echo code-$?")
    answer(terminal, "hunk 1 of 3", "a", "Accept this", "y")
    change(escrow)
    answer(terminal, "2 accepted", "y")
    terminal.expect("later")
    assert "have changed since this was shown" in terminal.screen() and edited.read_bytes() == numbers()
    answer(terminal, "Accept this", "s", "1 accepted", "y")
    terminal.expect("code-0")
    assert edited.read_bytes() == numbers(2, 20, 39) and list(escrow.changes()) == ["b"]


def test_the_prompt_after_a_run_commits_only_what_it_showed(escrow, terminal):
    terminal.enter("escrow run -- touch first; echo code-$?")
    terminal.expect("[r]eview")
    escrow.sh("touch second", "-c")
    terminal.enter("c")
    terminal.expect("A second")
    terminal.expect_prompt("later >")
    assert len(escrow.changes()) == 2
    terminal.enter("r")
    answer(terminal, "Accept this", "Y", "2 accepted", "y")
    terminal.expect("code-0")
    assert escrow.host("ls").stdout == "first\nsecond\n"


def test_the_order_and_that_one_answer_covers_only_its_kind(escrow):
    escrow.host("git init -q; echo out > .gitignore; touch gone both; git add .; git commit -qm first")
    escrow.sh("""rm gone; echo 1 | tee a b both .envrc .mcp.json; mkdir out; touch out/{1..30}
                 git add a; git commit -qm 'Add a'""")
    escrow.host("echo 2 > both")
    output = escrow("review", input="ysssYyy" "y").stdout
    assert re.findall(r"── (\D+)  \d", output) == [
        "Risky", "Risky", "Conflicts", "Deleted", "Changed", "Ignored by git", "Git"]
    assert escrow.changes() == {".envrc": "added", "both": "modified", "gone": "deleted"}
    assert " Add a  (writes a)\n" in output
    assert escrow.host("git log --format=%s; ls out").stdout.count("\n") == 32


@pytest.mark.parametrize("shape", [
    lambda text: text.replace(b"\n", b"\r\n"), lambda text: text[:-1],
    lambda text: text.replace(b"i", b"\xff"),
    lambda text: text[:-1] if b"39 changed" in text else text])
@pytest.mark.parametrize("keys, taken", [("y\nn\nn\n", [2]), ("nyy", [20, 39])])
def test_commit_p_commits_exact_bytes_and_leaves_the_rest_staged(escrow, shape, keys, taken):
    file = escrow.workspace / "a"
    file.write_bytes(shape(numbers()))
    stage(escrow, {"a": shape(numbers(2, 20, 39))})
    escrow("commit", "-p", input=keys)
    assert file.read_bytes() == shape(numbers(*taken))
    escrow("commit")
    assert file.read_bytes() == shape(numbers(2, 20, 39))


def test_a_hunk_joins_your_own_edit_and_a_masked_file_keeps_its_values(escrow):
    secret = b"PASSWORD=s3cr3t-Value-0123456789\n"
    for name in "a", ".env":
        (escrow.workspace / name).write_bytes(secret * (name == ".env") + numbers().replace(b"line", b"#"))
    escrow.sh("sed -i -E 's/^# (2|39)$/& changed/' a .env")
    (escrow.workspace / "a").write_bytes(numbers(20).replace(b"line", b"#"))
    assert "s3cr3t" not in escrow("commit", "-p", input="ynyn").stdout
    assert (escrow.workspace / "a").read_bytes() == numbers(2, 20).replace(b"line", b"#")
    assert secret.rstrip() not in shown(escrow, ".env")
    escrow("commit")
    assert (escrow.workspace / "a").read_bytes() == numbers(2, 20, 39).replace(b"line", b"#")
    assert (escrow.workspace / ".env").read_bytes() == secret + numbers(2, 39).replace(b"line", b"#")


def test_text_stays_text_and_cannot_push_its_name_off_the_screen(escrow, terminal):
    forged = "\x1b]2;forged\a"
    stage(escrow, {forged: (forged + "\u200b\n" + "\n" * 500 + "the end\n").encode()})
    terminal.enter("PAGER=tail escrow review")
    terminal.expect("more lines not shown")
    assert terminal.screen().count(r"\x1b]2;forged\x07") == 2 and "<U+200B>" in terminal.screen()
    answer(terminal, "Accept this", "v")
    terminal.expect("+the end")
    assert terminal.state("pane_title") != "forged"


def test_diff_marks_words_and_spares_a_terminal_binary_patches(escrow, terminal, edited):
    assert "\x1b[32m+line 2\x1b[m\x1b[7;32m changed\x1b[m\n" in escrow("diff", "--color=always").stdout
    stage(escrow, {"binary": b"\0"}, "-c")
    terminal.enter("PAGER='sed s/^/paged:/' escrow diff binary")
    terminal.expect("paged:Binary files /dev/null and b/binary differ")


def test_held_requests_are_edited_sent_dropped_or_left(escrow, web, online):
    site = web.https()
    online("touch a b; for n in 1 2 3; do curl -sd n=$n https://api.test/$n; done", "--hold=POST api.test")
    escrow("commit", "-p", input="yn")
    output = escrow("review", input="y" "ey" "n" "s" "y", env={"EDITOR": "echo n=mine >"}).stdout
    assert "H POST https://api.test/1" in output and "This sends 1 held request" in output
    assert [request.body for request in site.requests] == [b"n=mine"] and escrow.changes() == {}
    assert [each["path"] for each in pending(escrow)] == ["/3"]


def test_a_waiting_request_is_answered_at_once(escrow, web):
    web.https()
    run = start(escrow, "curl -sd hello https://api.test/", *web.flags, "--ask=POST api.test")
    wait_for_pending(escrow)
    assert "+hello" in escrow("review", input="y").stdout
    assert finish(run) == "ok"


def test_thousands_of_files_are_all_counted_and_judged(escrow):
    escrow.sh(r"for n in {1000..3000}; do echo a > $n; done; printf '\u202e' | tee -a 1000 3000", "-q")
    head, *risky = escrow("status").stdout.splitlines()[:4]
    assert "2,001 files changed (+2,003 -0)" in head
    assert [line.split()[:2] for line in risky] == [["!", "1000"], ["!", "3000"], ["A", "1001"]]


def test_lines_are_counted_as_git_counts_them(escrow):
    texts = [b"", b"a", b"a\n", b"a\nb", b"a\nb\n", b"ba\nb\n", b"a\na\nb\n", b"c\nb\nd\n"]
    pairs = {f"{i}-{j}": (old, new) for i, old in enumerate(texts) for j, new in enumerate(texts) if i != j}
    for name, (old, _) in pairs.items():
        (escrow.workspace / name).write_bytes(old)
    escrow.host("git init -q; git add .")
    stage(escrow, {name: new for name, (_, new) in pairs.items()})
    counted = re.findall(r"M (\S+)  \+(\d+) -(\d+)", escrow("status").stdout)
    escrow("commit")
    assert "".join(f"{b}\t{c}\t{a}\n" for a, b, c in counted) == escrow.host("git diff --numstat").stdout
