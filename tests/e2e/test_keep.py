"""What passes from one session of a workspace to the next."""
import pytest

KEEP = ["--keep", "~/.agent/talks", "-q"]


@pytest.mark.parametrize("decision", ["commit", "discard"])
def test_it_outlives_the_session_and_never_reaches_the_home(escrow, decision):
    escrow.sh(
        "mkdir -p ~/.agent/talks/a; echo one > ~/.agent/talks/a/1; touch -d @1000000000 ~/.agent/talks/a/1;"
        "touch ~/.agent/settings new", *KEEP)
    escrow(decision)
    result = escrow.sh("cd ~/.agent; ls; cat talks/a/1; stat -c %Y talks/a/1", *KEEP)
    assert result.stdout == "talks\none\n1000000000\n"
    assert not (escrow.home / ".agent").exists()


def test_the_hosts_own_files_do_not_show(escrow):
    escrow.host("mkdir -p ~/.agent/talks; touch ~/.agent/talks/private")
    assert escrow.sh("ls -A ~/.agent/talks", *KEEP, code=None).stdout == ""


def test_edits_moves_and_removals_are_kept(escrow):
    escrow.sh("mkdir -p ~/.agent/talks/d/e; cd ~/.agent/talks; for f in a b c d/e/f; do echo $f > $f; done",
              *KEEP)
    escrow.sh("cd ~/.agent/talks; echo more >> a; rm b; mv c moved; mv d folder", *KEEP)
    result = escrow.sh("cd ~/.agent/talks; grep -r . | sort", *KEEP)
    assert result.stdout.split() == ["a:a", "a:more", "folder/e/f:d/e/f", "moved:c"]


def test_a_rotated_log_and_a_remade_directory_are_kept(escrow):
    escrow.sh("mkdir -p ~/.agent/talks/d; cd ~/.agent/talks; echo old > log; echo old > d/f", *KEEP)
    escrow.sh("cd ~/.agent/talks; mv log log.1; echo new > log; mv d d.1; mkdir d; echo new > d/g", *KEEP)
    result = escrow.sh("cd ~/.agent/talks; grep -r . | LC_ALL=C sort", *KEEP)
    assert result.stdout.split() == ["d.1/f:old", "d/g:new", "log.1:old", "log:new"]


def test_a_path_of_more_than_4096_bytes_is_kept(escrow):
    descend = "mkdir -p ~/.agent/talks; cd ~/.agent/talks;" + 20 * f"mkdir -p {'d' * 250}; cd d*;"
    assert escrow("run", *KEEP, "--", "bash", "-c", descend + "echo deep > f").stderr == ""
    assert escrow("run", *KEEP, "--", "bash", "-c", descend + "cat f").stdout == "deep\n"


def test_what_cannot_be_saved_is_named_and_blocks_nothing(escrow):
    process = escrow.start("run", *KEEP, "--", "sh", "-c",
                           "mkdir -p ~/.agent/talks; echo one > ~/.agent/talks/1; touch new; echo; cat")
    process.stdout.readline()
    (escrow.state / "kept-1").touch()
    assert ".agent/talks is not saved" in process.communicate()[1] and process.returncode == 0
    assert ".agent/talks is not saved" in escrow("commit").stderr and (escrow.workspace / "new").exists()
    (escrow.state / "kept-1").unlink()
    escrow("commit")
    assert escrow.sh("cat ~/.agent/talks/1", *KEEP).stdout == "one\n"


def test_a_resumed_session_sees_what_another_added(escrow):
    append = "mkdir -p ~/.agent/talks; echo {} >> ~/.agent/talks/1; cat ~/.agent/talks/1"
    escrow.sh(append.format("a"), "-s", "first", *KEEP)
    escrow.sh(append.format("b"), "-s", "second", *KEEP)
    assert escrow.sh(append.format("c"), "-s", "first").stdout == "a\nb\nc\n"


def test_it_survives_a_killed_supervisor_and_a_discard(escrow):
    process = escrow.start("run", *KEEP, "--", "sh", "-c",
                           "mkdir -p ~/.agent/talks; echo one > ~/.agent/talks/1; touch new; echo; cat")
    process.stdout.readline()
    process.kill()
    process.wait()
    escrow("discard")
    assert escrow.sh("cat ~/.agent/talks/1", *KEEP).stdout == "one\n"


def test_links_and_unkept_names_end_with_the_session(escrow):
    policy = escrow.directory / "policy.toml"
    policy.write_text('[files]\nkeep = "~/.agent/talks"\nunkept = "memory"\n')
    escrow.sh(
        "mkdir -p ~/.agent/talks/p/memory; cd ~/.agent/talks/p; touch talk memory/note; ln -s /etc link",
        "--policy", policy)
    assert escrow.sh("ls ~/.agent/talks/p", "-c").stdout == "link\nmemory\ntalk\n"
    assert escrow.sh("ls ~/.agent/talks/p", "--policy", policy).stdout == "talk\n"


def test_another_workspace_has_its_own(escrow):
    escrow.sh("mkdir -p ~/.agent/talks; touch ~/.agent/talks/1", *KEEP)
    escrow.host("mkdir ../other")
    escrow.sh("test -e ~/.agent/talks/1", *KEEP, cwd=escrow.home / "other", code=1)


def test_a_rewind_leaves_what_is_kept(escrow):
    append = "mkdir -p ~/.agent/talks; echo {} >> ~/.agent/talks/1; "
    process = escrow.start("run", "-s", "first", *KEEP, "--", "sh", "-c",
                           append.format("a") + "echo; read line;" + append.format("b"))
    process.stdout.readline()
    escrow("checkpoint", "-s", "first", "mark")
    process.communicate("\n")
    escrow.sh(append.format("c"), "-s", "second", *KEEP)
    escrow("rewind", "-s", "first", "mark")
    escrow.sh(append.format("d"), "-s", "first")
    assert escrow.sh("cat ~/.agent/talks/1", *KEEP).stdout == "a\nb\nc\nd\n"
