"""Commit, undo, discard and rewind while the command runs."""
import os
import signal

import pytest

from e2e.test_stalls import with_faults
from support.escrow import wait_until
from support.gates import pending
from support.shell import Shell

IDENTITY = "stat -c '%n %i %y %z %s %a'"


@pytest.fixture
def shell(escrow):
    escrow.host("seq 30 > numbers; mkdir tree; echo leaf > tree/leaf; echo old | tee moved > gone")
    shell = Shell(escrow, "-s", "live")
    shell("true")
    return shell


@pytest.fixture
def repository(escrow):
    escrow.host("git init -q; seq 30 | tee a > b; git add .; git commit -qm base")
    yield Shell(escrow, "-s", "live")
    assert escrow.host("git fsck --strict --no-dangling 2>&1").stdout == ""


def start_commit(escrow, shell):
    """Returns a commit that is stopped while it prepares its files, before it has paused the command."""
    shell("mkdir bulk; for n in {1..1000}; do echo $n > bulk/$n; done")
    commit = escrow.start("commit", "--accept-risky")
    while not list(escrow.workspace.glob(".escrow-*")):
        assert commit.poll() is None, commit.communicate()
    commit.send_signal(signal.SIGSTOP)
    assert not list(escrow.state.glob("workspaces/*/live/overlay/commit/applying"))
    return commit


def end_commit(commit):
    commit.send_signal(signal.SIGCONT)
    output, errors = commit.communicate()
    assert commit.returncode == 0, output + errors
    return output


def test_a_commit_and_its_undo_keep_inodes_times_and_open_files(escrow, shell):
    shell("""echo 31 >> numbers; mkdir new; echo fresh > new/file; mv moved new/; mv tree renamed; rm gone
        exec 3< numbers 4< new/file; cd new""")
    probe = f"{IDENTITY} ../numbers file; stat -c %i . moved ../renamed ../renamed/leaf; pwd -P; ls -A .. ."
    before = shell(probe)
    escrow("commit")
    assert escrow.host("cat new/* renamed/leaf; ls").stdout == "fresh\nold\nleaf\nnew\nnumbers\nrenamed\n"
    assert escrow.changes() == {}
    assert shell(probe) == before
    assert shell("tail -1 <&3") == "31\n"
    escrow("undo")
    assert escrow.host("ls").stdout == "gone\nmoved\nnumbers\ntree\n"
    assert shell(probe) == before
    assert shell("cat <&4") == "fresh\n"
    assert [event["type"] for event in escrow.log("--type", "commit,undo")] == ["commit", "undo"]
    shell.finish()
    escrow("log", "--verify")


def test_the_command_sees_merged_text_and_the_persons_later_edits(escrow, shell):
    shell("sed -i 's/^1$/AGENT/' numbers; mkdir new; touch new/a; test -e new/b")
    shell("exec 3< numbers; cat numbers")
    inode = shell("stat -c %i numbers")
    escrow.host("sed -i 's/^30$/MINE/' numbers")
    assert "merged with your edit" in escrow("commit").stdout
    assert shell("sed -n '1p;$p' numbers; tail -1 <&3; stat -c %i numbers") == "AGENT\nMINE\nMINE\n" + inode
    escrow.host("echo later > new/b; echo again >> numbers")
    shell.wait_for("cat new/b; tail -1 numbers", "later\nagain\n")


def test_overwriting_a_committed_file_is_a_conflict_only_if_it_has_unseen_edits(escrow, shell):
    shell("cat moved; echo one > moved; sed -i 's/^1$/AGENT/' numbers")
    escrow.host("sed -i 's/^30$/MINE/' numbers")
    escrow("commit")
    shell("echo two > moved; seq 3 > numbers")
    escrow("commit", "moved")
    assert "did not read it again" in escrow("commit", code=3).stderr


@pytest.mark.parametrize("before", ["true", "stat other/name", "echo more >&3", "mv other moved-away"])
def test_a_hard_link_that_is_open_under_a_removed_name_stays_one_file(escrow, before):
    escrow.host("mkdir other; echo start > first; ln first other/name")
    shell = Shell(escrow)
    shell(f"exec 3>> first; rm first; {before}")
    for verb in "commit", "undo", "commit":
        escrow(verb)
        assert shell("stat -L -c %h /dev/fd/3") == "1\n"
    assert shell("echo end >&3; exec 3>&-; tail -1 */name; stat -c %h */name") == "end\n1\n"
    escrow("commit")
    assert escrow.host("tail -1 */name; ls first 2>&- || true").stdout == "end\n"


def test_a_write_to_a_removed_file_leaves_alone_the_one_that_was_committed_in_its_place(escrow, shell):
    shell("exec 3<> moved; cat <&3; rm moved; echo new > moved")
    escrow("commit")
    shell("echo newer > moved; python3 -c 'import os; os.ftruncate(3, 1)'")
    escrow("commit")
    assert escrow.host("cat moved").stdout == "newer\n"


def test_a_committed_rename_keeps_what_the_command_knows_of_the_file(escrow, shell):
    shell("cat moved tree/leaf gone; mv moved gone; mv tree wood")
    escrow("commit")
    shell("echo agent > gone")
    escrow("commit")
    escrow.host("echo mine >> wood/leaf")
    shell("echo agent > wood/leaf")
    assert "did not read it again" in escrow("commit", code=3).stderr


def test_a_file_that_is_open_for_writing_stays_staged_and_is_named(escrow, shell):
    shell("exec 3> log; echo one >&3; echo done > closed")
    assert "log  stays staged: it is open for writing" in escrow("commit").stdout
    assert escrow.changes() == {"log": "added"}
    shell("echo two >&3; exec 3>&-")
    escrow("commit")
    assert escrow.host("cat log closed").stdout == "one\ntwo\ndone\n"


def test_git_goes_on_across_commits_and_a_locked_repository_stays_staged(escrow, repository):
    for number in range(3):
        repository(f"echo {number} >> a; git commit -qam agent-{number}")
        escrow("commit")
        assert escrow.host("git status -s; git log -1 --format=%s").stdout == f"agent-{number}\n"
        assert repository("git status -s; git log -1 --format=%s") == f"agent-{number}\n"
    escrow.host("echo mine >> b; git commit -qam mine")
    repository.wait_for("git status -s; git log -1 --format=%s", "mine\n")

    repository("echo more >> a; git commit -qam locked; touch .git/index.lock")
    assert ".git  stays staged: git is at work in it" in escrow("commit").stdout
    assert escrow.host("git log -1 --format=%s; tail -1 a").stdout == "mine\nmore\n"
    repository("rm .git/index.lock")
    escrow("commit")
    assert escrow.host("git status -s; git log -1 --format=%s").stdout == "locked\n"


def test_the_command_stays_on_its_branch_where_the_persons_head_stays(escrow, repository):
    state = "git branch --show-current; git log --format=%s; git reflog -1 --format=%gs"
    repository("git checkout -qb feature; echo one >> a; git commit -qam one")
    escrow.host("echo mine >> b; git commit -qam mine")
    before = repository(state)
    for verb in "commit", "undo", "commit", "commit":
        escrow(verb)
        assert repository(state) == before
    for message in "two", "three":
        repository(f"echo {message} >> a; git commit -qm {message} a")
        assert "1 git commit" in escrow("status").stdout
        escrow("commit")
        assert "no changes" in escrow("status").stdout and "three" not in escrow("status").stdout
    assert escrow.host("git log --format=%s; tail -1 a").stdout == "mine\nbase\nthree\n"
    assert escrow.host("git log --format=%s refs/escrow/live/feature").stdout == "three\ntwo\none\nbase\n"
    assert repository("git branch --show-current") == "feature\n"


@pytest.mark.parametrize("verb", ["merge", "rebase", "cherry-pick"])
def test_a_repository_stays_staged_in_the_middle_of_a_merge(escrow, repository, verb):
    repository(f"""git checkout -qb other; echo other >> a; git commit -qam other
        git checkout -q main; echo main >> a; git commit -qam main; git {verb} other""")
    escrow.host("echo mine >> b; git commit -qam mine")
    assert f".git  stays staged: git is in the middle of a {verb}" in escrow("commit").stdout
    assert repository(f"git {verb} --abort; git log -1 --format=%s") == "main\n"


def test_what_the_command_changes_during_a_commit_stays_staged_on_the_new_base(escrow, shell):
    shell("sed -i 's/^1$/FIRST/' numbers; echo a | tee edited deleted > renamed")
    shell("mv moved there; mv tree wood")
    escrow.host("sed -i 's/^30$/MINE/' numbers")
    commit = start_commit(escrow, shell)
    assert ".escrow" not in shell("ls -A")
    shell("""sed -i 's/^15$/SECOND/' numbers; echo b >> edited; rm deleted; mv renamed other
        mv there further; mv wood tree; echo late > late""")
    end_commit(commit)
    assert escrow.host("cat edited deleted there wood/leaf; grep [A-Z] numbers").stdout.split() == [
        "a", "a", "old", "leaf", "FIRST", "MINE"]
    assert shell("cat edited other further tree/leaf").split() == ["a", "b", "a", "old", "leaf"]
    escrow("commit")
    assert escrow.host("ls; cat edited further tree/leaf; grep [A-Z] numbers").stdout.split() == [
        "bulk", "edited", "further", "gone", "late", "numbers", "other", "tree",
        "a", "b", "old", "leaf", "FIRST", "SECOND", "MINE"]


def test_a_source_that_is_marked_as_newer_can_be_renamed_during_the_commit(escrow, shell):
    escrow.host("truncate -s 9M source")  # too large to be compared by its bytes
    shell("head -c1 source > /dev/null")
    escrow.host("truncate -s 10M source")
    shell("head -c1 /dev/zero > lib")
    commit = start_commit(escrow, shell)
    shell("mv source renamed")
    assert "rebuild: source" in end_commit(commit)
    escrow("commit")
    assert (escrow.workspace / "renamed").stat().st_size == 10 << 20


@pytest.mark.parametrize("person", ["true", "echo mine >> b; git commit -qam mine"])
def test_a_git_commit_during_a_commit_lands_with_the_next(escrow, repository, person):
    repository("echo one >> a; git commit -qam one")
    escrow.host(person)
    commit = start_commit(escrow, repository)
    repository("echo two >> a; git commit -qm two a")
    end_commit(commit)
    assert repository("git log --format=%s") == "two\none\nbase\n"
    escrow("commit")
    landed = "main" if person == "true" else "--glob=refs/escrow"
    history = escrow.host(f"git log --topo-order --format=%s {landed}; tail -1 a").stdout
    assert history == "two\none\nbase\ntwo\n"
    assert person == "true" or escrow.host("git log --format=%s").stdout == "mine\nbase\n"


def test_a_commit_ends_whole_when_the_supervisor_is_killed_or_the_command_ends(escrow, shell):
    commit = start_commit(escrow, shell)
    shell("echo late > late")
    shell.process.kill()
    shell.process.wait()
    end_commit(commit)
    assert len(os.listdir(escrow.workspace / "bulk")) == 1000
    assert escrow.changes() == {"late": "added"}

    escrow.host("rm -r bulk")
    shell = Shell(escrow, "-s", "live")
    commit = start_commit(escrow, shell)
    shell.process.stdin.write("echo later > later; exit\n")
    wait_until(lambda: "later" in escrow.changes(), "the last write")
    end_commit(commit)
    shell.finish()
    assert escrow.changes() == {"later": "added"}
    escrow("log", "--verify")


@pytest.mark.parametrize("stage", ["preparing", "applying", "provisional", "done"])
@pytest.mark.parametrize("with_supervisor", [False, True])
def test_a_commit_that_is_killed_is_whole_or_not_at_all(escrow, shell, stage, with_supervisor):
    shell("for n in {1..300}; do echo $n > file$n; done")
    shell("mv tree wood" if stage != "provisional" else "cp -r tree wood; rm -r tree")
    listing = "ls -A | wc -l; cat file* wood/leaf | md5sum"
    view = shell(listing)
    marker, = [path / "commit" / stage for path in escrow.state.glob("workspaces/*/live/overlay")]
    commit = escrow.start("commit")
    while not marker.exists() and commit.poll() is None:
        pass
    if with_supervisor:
        shell.process.kill()
        shell.process.wait()
    commit.kill()
    commit.wait()
    if not with_supervisor:
        wait_until(lambda: not marker.parent.exists(), "the supervisor to recover")
        assert shell(listing) == view
    else:
        wait_until(lambda: not escrow.status()["running"], "the run to end")
    assert (len(escrow.changes()), len(os.listdir(escrow.workspace))) in [(301, 4), (0, 304)]
    escrow("commit")
    assert escrow.host(listing).stdout == view


@pytest.mark.parametrize("killed", ["nothing", "the commit", "both"])
def test_the_command_goes_on_while_a_commit_syncs_and_loses_nothing(escrow, shell, killed):
    shell("echo 31 >> numbers; echo early > early")
    os.mkfifo(escrow.directory / "disk")
    with open(escrow.directory / "disk", "r+b", buffering=0):
        (escrow.workspace / "trigger").touch()
        commit = escrow.start("commit", env=with_faults(escrow, stalled="/provisional"))
        wait_until(lambda: list(escrow.state.glob("*/*/live/overlay/commit/provisional")), "the swap")
        assert shell("echo late > late; echo 32 >> numbers; rm early; tail -2 numbers") == "31\n32\n"
        shell("sync late &")
        if killed == "both":
            shell.process.kill()
            shell.process.wait()
        if killed != "nothing":
            commit.kill()
            commit.wait()
    if killed == "both":
        wait_until(lambda: not escrow.status()["running"], "the run to end")
    else:
        assert shell("wait $! && echo synced") == "synced\n"
    commit.wait()
    assert escrow.changes() == {"early": "deleted", "late": "added", "numbers": "modified"}
    assert escrow.host("cat early; tail -1 numbers").stdout == "early\n31\n"


def test_a_discard_replaces_files_and_can_be_taken_back(escrow, shell):
    shell("echo agent > numbers; rm gone; mkdir new; echo a > new/a; echo note > ~/note; exec 3< numbers")
    escrow("discard", "gone")
    assert shell("cat gone numbers") == "old\nagent\n"
    escrow("discard")
    assert shell("ls; head -1 numbers; cat - ~/note <&3") == "gone\nmoved\nnumbers\ntree\n1\nagent\nnote\n"
    shell("echo more >> ~/note")
    escrow("rewind", "discarded")
    assert shell("cat numbers new/a ~/note") == "agent\na\nnote\nmore\n"
    escrow("discard", "--purge")
    assert escrow.changes() == {} and escrow("checkpoint", "--list").stdout == ""


def test_a_rewind_brings_back_a_deleted_file_and_gits_state(escrow, repository):
    repository("echo precious > untracked; echo one >> a; git commit -qam one")
    escrow("checkpoint", "good")
    repository("rm untracked; git checkout -qb wrong; echo two >> a; git commit -qam two")
    assert "What you left is checkpoint 2" in escrow("rewind", "good").stdout
    state = "git branch; git log -1 --format=%s; git status -s"
    assert repository(state + "; cat untracked") == "* main\none\n?? untracked\nprecious\n"
    escrow("checkpoint", "--delete", "good")
    escrow("rewind", "2")
    assert repository(state) == "  main\n* wrong\ntwo\n"


def test_a_review_commits_its_answers_while_other_files_keep_changing(escrow, shell):
    shell("echo yes > a; echo no > b; while sleep 0.01; do date +%N > z; done & until test -e z; do :; done")
    escrow("review", input="ynsy")
    assert escrow.host("cat a; test ! -e b").stdout == "yes\n"
    assert shell("kill $!; cat a; test -e b || echo dropped") == "yes\ndropped\n"


def test_a_masked_file_keeps_its_real_value_outside_and_its_placeholder_inside(escrow):
    real = "API_KEY=sk-live-8f3a9c1d7e5b2046aa19\n"
    (escrow.workspace / ".env").write_text(real)
    shell = Shell(escrow)
    seen = shell("echo DEBUG=1 >> .env; exec 3< .env; cat .env")
    assert real not in seen
    escrow("commit", "--accept-risky")
    assert (escrow.workspace / ".env").read_text() == real + "DEBUG=1\n"
    assert shell("cat - .env <&3") == seen * 2


def test_held_requests_go_with_a_discard_return_with_a_rewind_and_are_sent_by_a_commit(escrow, web):
    site = web.https()
    shell = Shell(escrow, *web.flags, "--hold=POST api.test")
    shell("echo a > first; curl -sS https://api.test/send -d body")
    assert "1 change and 1 held request" in escrow("discard").stdout
    assert not pending(escrow)
    shell("curl -sS https://api.test/purged -d body")
    escrow("discard", "--purge")
    shell("echo b > second; curl -sS https://api.test/one -d body")
    escrow("discard")
    shell("curl -sS https://api.test/two -d body")
    escrow("rewind", "discarded")
    escrow("commit", code=3)
    assert not site.requests and not os.listdir(escrow.workspace)
    escrow("commit", "--accept-risky")
    assert [each.path for each in site.requests] == ["/two", "/one"]
    assert os.listdir(escrow.workspace) == ["second"]
    shell.finish()
    escrow("log", "--verify")


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("revert", ["git checkout -q notes", "git reset -q --hard"])
def test_an_edit_that_the_agent_took_back_does_not_keep_it_from_the_persons_commit(escrow, running, revert):
    escrow.host("git init -q; seq 9 > notes; git add .; git commit -qm first")
    escrow.sh(f"echo tried >> notes; {revert}", "-s", "work")
    if running:
        escrow("start", "-s", "work")
        escrow("exec", "--", "cat", "notes")
    escrow.host("echo mine >> notes; git commit -qam mine")
    assert escrow("cat", "notes").stdout.endswith("9\nmine\n")
    assert escrow("exec", "--", "git", "log", "-1", "--format=%s").stdout == "mine\n"
    escrow("exec", "--", "sh", "-c", "echo new > new; git add -A; git commit -qm agent")
    escrow("commit")
    assert escrow.host("git status -s; git log -3 --format=%s").stdout.split() == ["agent", "mine", "first"]


def test_overwriting_a_restored_file_without_seeing_the_persons_edit_is_a_conflict(escrow):
    escrow.host("echo old > notes")
    escrow.sh("echo tried > notes; echo old > notes", "-s", "work")
    escrow("start", "-s", "work")
    escrow("exec", "--", "cat", "notes")
    escrow.host("echo mine >> notes")
    wait_until(lambda: escrow("exec", "--", "stat", "-c%s", "notes").stdout == "9\n", "the person's edit")
    escrow("exec", "--", "sh", "-c", "echo agent > notes")
    assert "did not read it again" in escrow("commit", code=3).stderr


def test_an_edit_that_keeps_the_size_stays_staged_when_the_person_edits_too(escrow):
    escrow.host("seq 9 > notes")
    escrow("start")
    escrow("exec", "--", "sed", "-i", "s/1/a/", "notes")
    escrow.host("sed -i s/9/p/ notes")
    assert escrow("exec", "--", "sed", "-n", "1p;9p", "notes").stdout == "a\n9\n"
    escrow("commit")
    assert escrow.host("sed -n '1p;9p' notes").stdout == "a\np\n"


def test_a_backup_of_a_restored_file_commits_after_the_person_has_touched_the_file(escrow):
    escrow.host("echo old > notes")
    escrow("start")
    escrow("exec", "--", "sh", "-c", "mv notes backup; echo old > notes")
    escrow.host("touch notes")
    escrow("stop")
    escrow("exec", "--", "cat", "notes")
    escrow("commit")
    assert escrow.host("cat notes backup").stdout == "old\nold\n"
