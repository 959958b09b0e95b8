"""`status` names files that the command read and left alone, and that the person has changed since."""
import datetime

from support.escrow import wait_until


def stale(escrow):
    return {each["path"]: each["deleted"] for each in escrow.status()["stale_reads"]}


def after_the_last_read(escrow):
    """File times come from a clock that lags by up to a tick."""
    read = datetime.datetime.fromisoformat(escrow.log(type="read")[-1]["time"]).timestamp()
    probe = escrow.home / "probe"
    wait_until(lambda: probe.touch() or probe.stat().st_ctime > read + 0.002, "the clock")


def test_only_what_was_read_left_alone_and_changed_is_named(escrow):
    escrow.host("for name in edited swapped gone same unread written older; do echo a > $name; done")
    escrow.sh("ls; cat edited swapped gone same written; echo b >> written; echo c > new; cat new /etc/group")
    assert stale(escrow) == {} and "stale" not in escrow("status").stdout
    after_the_last_read(escrow)
    escrow.host("echo b | tee -a edited unread written; mv older swapped; rm gone")
    assert stale(escrow) == {"edited": False, "swapped": False, "gone": True}
    assert "stale:   edited, gone (deleted), swapped" in escrow("status").stdout
    escrow("discard")
    assert stale(escrow) == {}


def test_reading_again_settles_it_unless_git_did(escrow):
    escrow.host("git init -q; echo a | tee one two; git add .")
    escrow.sh("cat one two; touch new")
    after_the_last_read(escrow)
    escrow.host("echo b | tee one two")
    assert "stale:   two " in escrow.sh("cat one; git diff", "-c").stderr


def test_the_sessions_own_moves_and_commits_are_not_the_persons(escrow):
    escrow.host("mkdir old; touch old/file edited notes")
    escrow.sh("cat old/file edited notes; mv old new; cat new/file; echo b > edited; touch other")
    after_the_last_read(escrow)
    escrow("commit", "edited", "new", "old")
    assert stale(escrow) == {}
    escrow.host("echo b > notes")
    escrow("commit")
    assert stale(escrow) == {}
    escrow("undo")
    assert stale(escrow) == {"notes": False}


def test_it_outlasts_a_review_that_leaves_something_staged(escrow):
    escrow.host("touch notes")
    escrow.sh("cat notes; touch accepted rejected skipped")
    after_the_last_read(escrow)
    escrow.host("echo b > notes")
    escrow("review", input="ynsy")
    assert escrow.changes() == {"skipped": "added"} and stale(escrow) == {"notes": False}
