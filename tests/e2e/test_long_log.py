"""`status` keeps an excerpt of a long log, and says the same with it as without."""
import pytest

from e2e.test_stale_reads import after_the_last_read

READS = "for n in {1..3000}; do : < read; : < /etc/group; done"


@pytest.fixture
def excerpt(escrow):
    escrow.host("""touch read once $'a"b'""")
    escrow.sh(f"cat once a?b; echo a > new; curl -s https://unlisted.test; {READS}; cp new copy")
    after_the_last_read(escrow)
    escrow.host("touch read once a?b")
    escrow("status")
    [found] = escrow.state.glob("workspaces/*/*/log.zst.excerpt")
    return found


def without(excerpt, escrow):
    excerpt.unlink()
    return escrow.status()


def test_it_changes_nothing_that_status_says(escrow, excerpt):
    status = escrow.status()
    assert [each["path"] for each in status["stale_reads"]] == ['a"b', "once", "read"]
    assert "unlisted.test" in escrow("status").stdout
    assert excerpt.stat().st_size < 2000
    assert status == without(excerpt, escrow)


def test_later_events_count(escrow, excerpt):
    saved = excerpt.read_bytes()
    escrow.sh("cat once; touch later", "-c")
    status = escrow.status()
    assert [each["path"] for each in status["stale_reads"]] == ['a"b', "read"]
    assert excerpt.read_bytes() == saved
    assert status == without(excerpt, escrow)


@pytest.mark.parametrize("damage", [
    lambda data: data[:-9], lambda data: data[:20], lambda data: b"\2" + data[1:],
    lambda data: data[:8] + b"\xff" * 8 + data[16:]])
def test_a_damaged_one_is_made_anew(escrow, excerpt, damage):
    status, saved = escrow.status(), excerpt.read_bytes()
    excerpt.write_bytes(damage(saved))
    assert escrow.status() == status
    assert excerpt.read_bytes() == saved


def test_damage_to_the_log_is_found_where_the_excerpt_covers_it(escrow, excerpt):
    log = excerpt.with_suffix("")
    data = bytearray(log.read_bytes())
    data[100] ^= 1
    log.write_bytes(data)
    assert "does not match its hash" in escrow("status").stdout


def test_that_of_another_log_is_not_used(escrow, excerpt):
    escrow.sh(f"touch other; {READS}", "-s", "other")
    other = excerpt.parent.with_name("other") / excerpt.name
    status = escrow.status()
    other.write_bytes(excerpt.read_bytes())
    assert escrow.status() == status
