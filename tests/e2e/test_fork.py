"""Forks start as their parent, and then never disturb it or each other."""
import json

import pytest

from support.gates import finish, start, wait_for_pending
from support.live import job

LARGE = "head -c 1000000 /dev/zero"


def shown(escrow, session, script):
    return escrow("exec", "-s", session, "--", "bash", "-c", script).stdout.split()


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_forks_share_contents_and_nothing_else(escrow, running):
    escrow.host("echo host > edited; echo host > deleted")
    escrow.sh(f"echo a > edited; rm deleted; {LARGE} > log; echo home > ~/note", "-s", "a",
              "--env", "FLAG=kept")
    if running:
        escrow("start", "-s", "a")
        writer = job(escrow, "exec 3>> log; echo open >&3; echo ready; read; echo late >&3", "-s", "a")
    else:
        shown(escrow, "a", "echo open >> log")
    escrow("checkpoint", "mark")
    for name in "bc":
        escrow("fork", name, "-s", "a")
    assert int(escrow.host(f"du -sk {escrow.state}").stdout.split()[0]) < 1500
    assert escrow.changes("-s", "b") == escrow.changes("-s", "a")
    assert escrow.log(type="fork")[0]["sessions"] == ["b"]  # the latest session is still the parent
    if running:
        writer.communicate("\n")
        escrow("stop", "-s", "a")

    for name in "ab":
        shown(escrow, name, f"echo {name} >> log; printf {name.upper()} 1<> edited")
    read = "cat edited ~/note; tr -d '\\0' < log; echo $FLAG; ls"
    assert shown(escrow, "b", read) == "B home open b kept edited log".split()
    escrow("commit", "-s", "b", "--accept-risky", "log")
    escrow("rm", "--force", "a", "b")
    assert shown(escrow, "c", read) == "a home open kept edited log".split()


def test_a_fork_from_a_checkpoint_has_that_state(escrow):
    escrow.sh(f"{LARGE} > log; echo first > file", "-s", "a")
    escrow("checkpoint", "early")
    escrow.sh("echo later >> log; echo second > file; touch late", "-s", "a")
    escrow("fork", "b", "--from", "early")
    shown(escrow, "a", "echo again >> log")
    assert shown(escrow, "b", "echo b >> log; cat file; tr -d '\\0' < log; ls") == "first b file log".split()
    assert shown(escrow, "a", "cat file; tr -d '\\0' < log") == "second later again".split()


def test_masked_files_commit_and_held_requests_stay_behind(escrow, web):
    web.https()
    escrow.host("echo API_KEY=made-up-key-0123456789abcdef > .env")
    escrow.sh("echo DEBUG=1 >> .env; curl -s -d x https://api.test/order", "-s", "a", *web.flags,
              "--hold=POST api.test")
    assert len(json.loads(escrow("pending", "-s", "a", "--json").stdout)) == 1
    escrow("fork", "b")
    assert json.loads(escrow("pending", "-s", "b", "--json").stdout) == []
    assert b"made-up-key" not in escrow.stored_bytes()
    escrow("commit", "-s", "b", "--accept-risky")
    assert (escrow.workspace / ".env").read_text() == "API_KEY=made-up-key-0123456789abcdef\nDEBUG=1\n"


def test_a_fork_keeps_hides_and_rules_but_no_approval(escrow, web):
    site = web.https()
    escrow.host("echo plans > private")
    post = "curl -s -o /dev/null -w '%{http_code} ' -d x https://api.test/; cat private 2> /dev/null; true"
    run = start(escrow, post, "-s", "a", *web.flags, "--allow=api.test", "--ask=POST api.test",
                "--hide=private")
    escrow("approve", "--always", wait_for_pending(escrow)[0]["id"])
    assert finish(run) == "200 "
    escrow("fork", "b")
    assert escrow.sh(post, "-s", "a", "--ask-timeout=1ms").stdout == "200 "
    assert escrow.sh(post, "-s", "b", "--ask-timeout=1ms").stdout == "403 "
    assert len(site.requests) == 2 and escrow.log("-s", "b", type="approval", action="ask")


def test_git_commits_that_a_fork_has_landed_are_not_offered_again(escrow):
    escrow.host("git init -q; echo 0 > file; git add .; git commit -qm base")
    escrow.sh("echo 1 > file; git commit -qam shared", "-s", "a")
    escrow("fork", "b")
    escrow.sh("echo 2 > more; git add .; git commit -qm further", "-s", "b")
    escrow.sh("touch loose", "-s", "a")
    escrow("commit", "-s", "b")
    assert escrow.changes("-s", "a") == {"loose": "added"}
    escrow("commit", "-s", "a")
    state = "git log --format=%s; git for-each-ref --format='%(refname)'; git status -s; git fsck"
    assert escrow.host(state).stdout.split() == "further shared base refs/heads/main ?? loose".split()


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_a_fork_has_a_copy_of_the_conversation(escrow, running):
    escrow.sh("mkdir ~/.talks; echo saved > ~/.talks/1", "-s", "a", "--keep=~/.talks")
    if running:
        escrow("start", "-s", "a")
    shown(escrow, "a", "echo latest > ~/.talks/2")
    escrow("fork", "b", "-s", "a")
    shown(escrow, "a", "echo parent >> ~/.talks/1")
    assert shown(escrow, "b", "echo fork >> ~/.talks/2; cat ~/.talks/*") == ["saved", "latest", "fork"]
    assert shown(escrow, "a", "cat ~/.talks/*") == ["saved", "parent", "latest"]


def test_a_fork_knows_what_its_parent_read(escrow):
    escrow.host("echo old > read")
    escrow.sh("cp read made", "-s", "a")
    escrow("fork", "b")
    escrow.host("sleep 0.02; echo new > read")
    assert escrow.status("-s", "b")["stale_reads"] == escrow.status("-s", "a")["stale_reads"] != []


def test_bad_names_and_checkpoints_make_nothing(escrow):
    escrow.sh("touch file", "-s", "a")
    for arguments, cause in [(["a"], "already a session"), (["../b"], "cannot name"), ([], "one name"),
                             (["b", "--from", "none"], "no checkpoint"),
                             (["b", "--from", "turn-9"], "never made")]:
        assert cause in escrow("fork", *arguments, code=2).stderr
    assert [path.name for path in escrow.state.glob("workspaces/*/*")] == ["a"]


def test_a_rename_that_a_fork_has_committed_is_no_conflict_of_its_parent(escrow):
    escrow.host("echo text > old")
    escrow.sh("mv old new", "-s", "parent")
    escrow("fork", "child")
    escrow("commit", "-s", "child")
    assert "nothing to commit" in escrow("commit", "-s", "parent").stdout
    assert escrow.host("cat *").stdout == "text\n"
