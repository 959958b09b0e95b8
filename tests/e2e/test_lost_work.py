"""What the person does beside a session is never lost, and neither is what the session holds."""
import fcntl
import mmap
import os
import signal
import sqlite3
from functools import partial

import pytest

from support.escrow import wait_until
from support.shell import Shell


def lines_with(escrow, word, name="f"):
    return [n for n, line in enumerate((escrow.workspace / name).read_text().split(), 1) if line == word]


@pytest.fixture
def clash(escrow):
    """Both sides have edited lines 5 and 35, only the person line 20, and only the agent line 50."""
    escrow.host("seq 60 > f")
    escrow.sh("sed -i -e '5s/.*/AGENT/' -e '35s/.*/AGENT/' -e '50s/.*/AGENT/' f")
    escrow.host("sed -i -e '5s/.*/MINE/' -e '20s/.*/MINE/' -e '35s/.*/MINE/' f")
    return escrow


@pytest.mark.parametrize("keys", [a + b + c for a in "yns" for b in "ys" for c in "yns"])
def test_a_conflict_stays_until_each_clashing_hunk_is_answered(clash, keys):
    shown = clash("review", input=keys + "y").stdout
    assert "hunk 3 of 3" in shown and "+20" not in shown
    is_open = "s" in keys[:2]
    clash("commit", code=3 if is_open else 0)
    agents = [line for line, key in zip([5, 35, 50], keys) if key == "y" or (key == "s" and not is_open)]
    assert lines_with(clash, "AGENT") == agents
    assert lines_with(clash, "MINE") == [line for line in [5, 20, 35] if line not in agents]


def test_accepting_the_rest_of_a_conflict_later_keeps_the_persons_other_edits(clash):
    clash("commit", "-p", input="ynn")
    clash("review", input="ay")
    assert (lines_with(clash, "AGENT"), lines_with(clash, "MINE")) == ([5, 35, 50], [20])
    assert clash.changes() == {}


def test_a_part_of_a_file_that_both_created_leaves_a_conflict(escrow):
    escrow.sh("seq 60 | sed -e '5s/.*/AGENT/' -e '50s/.*/AGENT/' > f")
    escrow.host("seq 60 | sed '5s/.*/MINE/' > f")
    escrow("review", input="syy")
    escrow("commit", code=3)
    assert (lines_with(escrow, "AGENT"), lines_with(escrow, "MINE")) == ([50], [5])


def test_accepting_a_renamed_file_keeps_the_persons_edit(escrow):
    escrow.host("seq 60 > f")
    escrow.sh("mv f g; echo AGENT >> g")
    escrow.host("sed -i '5s/.*/MINE/' f")
    escrow("review", input="yy")
    assert (lines_with(escrow, "AGENT", "g"), lines_with(escrow, "MINE", "g")) == ([61], [5])


def test_a_read_of_a_live_database_needs_a_decision(escrow):
    database = sqlite3.connect(escrow.workspace / "d.db", isolation_level=None)
    database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (1)")
    escrow("run", "--", "python3", "-c",
           "import sqlite3; d = sqlite3.connect('d.db'); d.execute('select * from t').fetchall(); d.close()")
    for flags in [], ["--accept-risky"], ["--on-conflict", "markers"]:
        assert f"(pid {os.getpid()}) has it locked or open" in escrow("commit", *flags, code=3).stderr
    escrow("commit", "--on-conflict", "mine")
    database.execute("insert into t values (2)")
    database.close()
    assert sqlite3.connect(escrow.workspace / "d.db").execute("select * from t").fetchall() == [(1,), (2,)]


def mapped(path):
    with open(path, "r+") as file:
        return mmap.mmap(file.fileno(), 0)


def locked(lock):
    def hold(path):
        file = open(path)
        lock(file, fcntl.LOCK_SH)
        return file
    return hold


@pytest.mark.parametrize("hold", [partial(open, mode="a"), mapped, locked(fcntl.flock), locked(fcntl.lockf)],
                         ids=["open", "mapped", "flock", "lockf"])
@pytest.mark.parametrize("script", ["echo agent > f", "rm f", "mv g f"])
def test_a_file_in_use_is_neither_replaced_nor_deleted_unasked(escrow, hold, script):
    escrow.host("echo old > f; echo other > g")
    escrow.sh(script)
    with hold(escrow.workspace / "f"):
        escrow("commit", code=3)
    escrow("commit")


def test_a_reader_a_rename_and_a_new_mode_need_no_decision_but_an_undo_does(escrow):
    escrow.host("echo old | tee read renamed > script")
    escrow.sh("echo new > read; mv renamed elsewhere; chmod +x script")
    with open(escrow.workspace / "read"), open(escrow.workspace / "renamed", "a"), \
            open(escrow.workspace / "script", "a"):
        escrow("commit")
    with open(escrow.workspace / "read", "a"):
        assert "open for writing" in escrow("undo", code=3).stderr


@pytest.fixture
def half_committed(escrow, web):
    """Session s, which also holds a request, was killed while it replaced the 400 files in sub/."""
    escrow.host("mkdir sub; for n in {1..400}; do echo old > sub/$n; done")
    escrow.sh("touch unrelated", "-s", "other")
    escrow.sh("for n in {1..400}; do echo new > sub/$n; done; curl -sd x https://api.test/",
              "-s", "s", *web.flags, "--hold", "POST api.test")
    applying = next(escrow.state.glob("workspaces/*/s")) / "overlay/commit/applying"
    for _ in range(20):
        process = escrow.start("commit", "-s", "s", "sub")
        while process.poll() is None and not applying.exists():
            pass
        process.send_signal(signal.SIGKILL)
        process.wait()
        if applying.exists():
            return escrow
        escrow("undo", "-s", "s")
    raise AssertionError("no kill came in time")


@pytest.mark.parametrize("words", [
    "run -s new -- true", "run -s other -- true", "commit -s other", "run --workspace sub -- true",
    "rm --force s", "prune --force --older-than 0"])
def test_whatever_uses_the_workspace_recovers_a_killed_commit_first(half_committed, words):
    assert "cut short, and is now rolled back" in half_committed(*words.split()).stderr
    assert half_committed.host("ls -A sub | wc -l; cat sub/* | uniq").stdout == "400\nold\n"


def test_two_commits_at_once_merge(escrow):
    for attempt in range(5):
        escrow.host("seq 60 > f")
        for name, line in ("a", 5), ("b", 50):
            escrow.sh(f"sed -i '{line}s/.*/AGENT/' f", "-s", f"{name}{attempt}")
        commits = [escrow.start("commit", "-s", f"{name}{attempt}") for name in "ab"]
        assert [process.wait(60) for process in commits] == [0, 0]
        assert lines_with(escrow, "AGENT") == [5, 50]


@pytest.mark.parametrize("script", ["mv f g", "rm f", "chmod +x f", r"printf 'new\0' > f"])
def test_a_touch_is_no_edit_and_an_edit_of_the_same_size_is_one(escrow, script):
    escrow.host(r"printf 'old\0' > f")
    escrow.sh(script)
    escrow.host("touch f")
    escrow("commit", "--dry-run")
    escrow.host(r"printf 'odd\0' > f")
    escrow("commit", "--dry-run", code=3)


@pytest.mark.parametrize("script, name", [("mv r r2", "r2"), ("chmod +x r", "r")])
def test_the_report_says_when_the_persons_edit_comes_along(escrow, script, name):
    escrow.host("echo old > r")
    escrow.sh(script)
    escrow.host("echo mine >> r")
    report = escrow("commit", "--on-conflict", "agent").stdout
    assert "has your edit in it" in report and "as the agent left it" not in report
    assert (escrow.workspace / name).read_text() == "old\nmine\n"


def journal_of(escrow):
    return next(escrow.state.glob("workspaces/*/*/overlay/journal"))


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("left", [0, 0.1, 0.5, 0.99, None])
def test_a_cut_journal_is_damage_and_costs_no_content(escrow, left, is_killed):
    shell = Shell(escrow, "-s", "s")
    shell("for n in {1..10}; do echo precious > $n; done" + "; sync 10" * is_killed)
    shell.process.kill() if is_killed else shell.finish()
    shell.process.wait()
    journal = journal_of(escrow)
    synced = int.from_bytes(journal.read_bytes()[12:20], "little")
    os.truncate(journal, 24 if left is None else int(synced * left))
    for words in ["status"], ["commit"], ["run", "-s", "s", "--", "true"]:
        assert "Nothing was changed or deleted" in escrow(*words, code=125 if words[0] == "run" else 1).stderr
    assert escrow.stored_bytes().count(b"precious\n") == 10 and os.listdir(escrow.workspace) == []


def test_a_lost_journal_of_renames_alone_is_noticed(escrow):
    escrow.host("touch a")
    escrow.sh("mv a b")
    journal_of(escrow).unlink()
    assert "missing or empty" in escrow("status", code=1).stderr


def test_a_cut_content_is_a_conflict(escrow):
    escrow.sh("echo precious > f")
    os.truncate(next(journal_of(escrow).parent.glob("contents/*")), 3)
    assert "3 of 9 bytes" in escrow("commit", code=3).stderr


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("script, name", [("touch f", "f"), ("chmod +x f", "f"), ("mv f d/g", "d/g"),
                                          ("ln f d/g", "d/g")])
def test_a_name_goes_with_the_bytes_behind_it_and_can_be_written(escrow, script, name, is_resumed):
    escrow.host("echo x > f; mkdir d")
    shell = Shell(escrow, "-s", "s")
    shell(f"{script}; ls . d; cat {name}")
    if is_resumed:
        shell.finish()
    escrow.host("rm f")
    if is_resumed:
        shell = Shell(escrow, "-s", "s")
    shell.wait_for("echo * d/*", "d d/*\n")
    assert shell(f"echo y > {name}; cat {name}") == "y\n"
    shell.finish()
    escrow("commit", name)
    assert (escrow.workspace / name).read_text() == "y\n"


def test_git_works_after_the_person_packs_objects_that_it_touched(escrow):
    escrow.host("git init -q; echo x > f; git add f; git commit -qm one")
    escrow.sh("cp f g; git add g; touch .git/objects/??/*", "-s", "s")
    escrow.host("git gc -q --prune=now")
    escrow.sh("set -e; git add -A; git commit -qm two; git fsck --strict", "-s", "s")
    escrow("commit")
    assert escrow.host("git fsck --strict; git log --format=%s").stdout == "two\none\n"


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("before, agent", [
    (":", "mkdir -p build/sub"), (":", "mkdir -p new/sub; mv new build"),
    ("mkdir -p build/sub; touch build/old build/sub/old", "rm -r build; mkdir -p build/sub")])
def test_a_directory_that_both_made_shows_the_files_of_both(escrow, before, agent, is_resumed):
    escrow.host(before)
    shell = Shell(escrow, "-s", "s")
    shell(f"{agent}; echo a > build/a; find build; cat build/b build/sub/c")
    if is_resumed:
        shell.finish()
    escrow.host("mkdir -p build/sub; echo b > build/b; echo c > build/sub/c")
    if is_resumed:
        assert escrow("cat", "build/sub/c").stdout == "c\n"
        shell = Shell(escrow, "-s", "s")
    shell.wait_for("cat build/b build/sub/c", "b\nc\n")
    escrow.host("echo d > build/d")
    shell.wait_for("find build -type f | sort | xargs cat; ls build/sub", "a\nb\nd\nc\nc\n")
    shell("rm build/d")
    shell.finish()
    escrow("commit")
    assert escrow.host("find build -type f | sort").stdout.split() == ["build/a", "build/b", "build/sub/c"]


def test_a_directory_that_the_person_made_and_removed_again_is_no_conflict(escrow):
    escrow.sh("mkdir build; touch build/a", "-s", "s")
    escrow.host("mkdir build; touch build/b")
    assert escrow.sh("ls build", "-s", "s").stdout == "a\nb\n"
    escrow.host("rm -r build")
    escrow("commit")
    assert os.listdir(escrow.workspace / "build") == ["a"]


@pytest.fixture
def built(escrow):
    """The agent has edited x.c and run make."""
    escrow.host(r"""echo old | tee x.c > y.c; touch -d 2020-01-01 x.c y.c
        printf 'lib: $(wildcard *.c)\n\t(cat *.c; head -c1 /dev/zero) > lib\n' > Makefile""")
    escrow.sh("echo rejected > x.c; make", "-s", "s")
    return escrow


@pytest.mark.parametrize("steps, wanted", [
    ([("discard x.c", ""), ("commit", "")], "old old"),
    ([("review", "yny")], "old old"),
    ([("review", "sny"), ("commit", "")], "old old"),
    ([("commit lib", "")], "old old"),
    ([("echo mine > x.c", None), ("commit --on-conflict mine", "")], "mine old"),
    ([("echo mine > y.c", None), ("commit", "")], "rejected mine")])
def test_the_next_build_redoes_what_was_built_from_another_version(built, steps, wanted):
    for words, keys in steps:
        result = built.host(words) if keys is None else built(*words.split(), input=keys)
    assert "rebuild: " in result.stdout
    assert built.host("make -s; cat lib").stdout.strip("\0").split() == wanted.split()


def test_the_sessions_own_next_build_redoes_it_too(built):
    built("discard", "x.c")
    assert built.changes() == {"lib": "added"}
    assert built.sh("make -s; cat lib", "-s", "s").stdout == "old\nold\n\0"
    assert "rebuild" not in built("commit").stdout
    built.host("make -q")


def test_a_dropped_new_source_is_named(built):
    built.sh("echo extra > z.c; make", "-s", "s")
    assert "z.c   what the agent built may hold the dropped code" in built("discard", "z.c").stdout


def test_status_and_a_running_session_that_syncs_never_disagree(escrow):
    shell = Shell(escrow)
    shell("(while [ ! -e stop ]; do echo x > f; sync f; done) > /dev/null &")
    wait_until(escrow.changes, "a change")
    for _ in range(30):
        assert not any(change["conflict"] for change in escrow.status()["changes"])
    shell("touch stop; wait")
    shell.finish()


def sql(statement, ending="c.close()"):
    """Without `c.close()`, the write-ahead log stays behind, as when a server is killed."""
    return (f"python3 -c \"import os, sqlite3; c = sqlite3.connect('d.db', isolation_level=None); "
            f"print(c.execute('{statement}').fetchall(), flush=True); {ending}\"")


@pytest.mark.parametrize("agent_ends, person_ends",
                         [("os._exit(0)", "c.close()"), ("c.close()", "os._exit(0)")])
def test_one_sides_database_never_gets_the_others_log(escrow, agent_ends, person_ends):
    escrow.host(f"{sql('pragma journal_mode = wal')}; {sql('create table t(x)')}")
    escrow.sh(sql("insert into t values (1)", agent_ends))
    escrow.host(sql("insert into t values (2)", person_ends))
    escrow("commit", code=3)
    escrow("commit", "--on-conflict", "mine")
    assert escrow.host(sql("select * from t")).stdout == "[(2,)]\n"


def test_a_database_lands_with_its_own_log(escrow):
    escrow.host(f"{sql('pragma journal_mode = wal')}; {sql('create table t(x)')}")
    escrow.sh(sql("insert into t values (1)", "os._exit(0)"))
    escrow("commit")
    assert escrow.host(sql("select * from t")).stdout == "[(1,)]\n"


def test_what_stays_of_a_conflict_holds_none_of_the_persons_edits(escrow):
    escrow.host("seq 40 > a")
    escrow.sh("sed -i 's/^2$/FIRST/; s/^15$/CLASH/; s/^38$/LAST/' a")
    escrow.host("sed -i 's/^15$/MINE/; /^26$/d' a")
    escrow("review", input="yssy")
    escrow("commit", code=3)
    escrow.host("seq 40 | sed 's/^2$/FIRST/' > a")
    escrow("commit")
    assert escrow.host("seq 40 | sed 's/^2$/FIRST/; s/^15$/CLASH/; s/^38$/LAST/' | diff - a").stdout == ""
