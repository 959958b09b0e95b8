"""Extended attributes: what the command sees and sets, and what a commit and an undo make of them."""
import json
import shlex

import pytest

from e2e.test_live_commit import end_commit, start_commit
from support.escrow import Escrow
from support.mounts import with_mount
from support.schema import conforming
from support.shell import Shell
from support.stand_in_agent import StandInAgent

ALL = "getfattr -Rd $(LC_ALL=C ls) | paste -sd' ' | sed 's/  */ /g; s/# file: //g; s/user[.]//g; s/\"//g'"
CALLS = """
import errno, os
def show(call, *arguments):
    try:
        print(call(*arguments))
    except OSError as error:
        print(errno.errorcode[error.errno])
open("new", "w").close()
os.mkdir("made")
os.symlink("new", "link")
for path in "new", "made", "file", "folder":
    show(os.getxattr, path, "user.x")
    show(os.removexattr, path, "user.x")
    show(os.setxattr, path, "user.x", b"1", os.XATTR_REPLACE)
    before = os.stat(path)
    show(os.setxattr, path, "user.x", b"\\0\\xff", os.XATTR_CREATE)
    print(os.stat(path).st_mtime_ns == before.st_mtime_ns, os.stat(path).st_ino == before.st_ino)
    show(os.setxattr, path, "user.x", b"2", os.XATTR_CREATE)
    show(os.getxattr, path, "user.x")
    show(os.setxattr, path, "user.x", b"v" * 1000)
    show(lambda: len(os.getxattr(path, "user.x")))
    show(os.setxattr, path, "user.empty", b"")
    show(os.getxattr, path, "user.empty")
    show(os.setxattr, path, "user.", b"")
    show(os.removexattr, path, "user.x")
    show(lambda: sorted(name for name in os.listxattr(path) if name.startswith("user.")))
show(lambda: os.setxattr("link", "user.x", b"", follow_symlinks=False))
os.chmod("new", 0o400)
show(os.setxattr, "new", "user.y", b"")
os.chmod("new", 0o200)
show(os.getxattr, "new", "user.empty")
"""
PROJECT = """echo text > file; mkdir folder; echo inner > folder/inner
    setfattr -n user.a -v old file folder folder/inner; setfattr -n user.b -v kept file folder"""
BEFORE = "file a=old b=kept folder a=old b=kept folder/inner a=old"


def on_host(escrow):
    return escrow.host(ALL).stdout.strip()


def inside(escrow):
    return escrow.sh(ALL, "-c").stdout.strip()


@pytest.fixture(autouse=True)
def project(escrow):
    escrow.host(PROJECT)


def test_the_calls_answer_as_on_a_disk(escrow):
    command = f"/usr/bin/python3 -c {shlex.quote(CALLS)}"
    assert escrow.sh(command).stdout == escrow.host(command).stdout


@pytest.mark.parametrize("script, after", [
    ("cp -a file copy; cp -a folder tree",
     f"copy a=old b=kept {BEFORE} tree a=old b=kept tree/inner a=old"),
    ("setfattr -n user.a -v new file folder", "file a=new b=kept folder a=new b=kept folder/inner a=old"),
    ("setfattr -x user.a file folder folder/inner", "file b=kept folder b=kept"),
    ("setfattr -n user.c -v 1 file; echo more >> file; chmod 444 file",
     BEFORE.replace("kept", "kept c=1", 1)),
    ("mv file moved; echo more >> moved; mv folder other",
     "moved a=old b=kept other a=old b=kept other/inner a=old"),
    ("rm -r file folder; touch new", ""),
    ("setfattr -n user.a -v new file; mv file moved; chmod 444 moved",
     "folder a=old b=kept folder/inner a=old moved a=new b=kept"),
    ("setfattr -x user.a folder/inner; sed -i s/i/I/ folder/inner", "file a=old b=kept folder a=old b=kept"),
    ("mkdir made; setfattr -n user.c -v 1 made folder; chmod 555 made folder",
     "file a=old b=kept folder a=old b=kept c=1 folder/inner a=old made c=1")])
def test_they_are_staged_committed_and_undone(escrow, script, after):
    escrow.sh(f"set -e; {script}")
    for _ in range(2):
        assert (on_host(escrow), inside(escrow)) == (BEFORE, after)
        escrow("commit")
        assert (on_host(escrow), escrow.changes()) == (after, {})
        escrow("undo")
    escrow("discard")
    assert (on_host(escrow), inside(escrow)) == (BEFORE, BEFORE)


def test_a_change_is_listed_and_logged_and_one_that_changes_nothing_is_not_listed(escrow):
    escrow.sh("""setfattr -n $'user.\\e[2J' file; setfattr -x user.a folder; getfattr -n user.b folder
        setfattr -n user.a -v new folder/inner; setfattr -n user.a -v old folder/inner""")
    changes = conforming("status", escrow("status", "--json").stdout)["changes"]
    assert {each["path"]: each["xattrs"] for each in changes} == \
        {"file": ["user.\x1b[2J"], "folder": ["user.a"]}
    listed = escrow("status").stdout
    assert "attributes user.a" in listed and "\x1b" not in listed
    for kind in "read", "write":
        assert escrow.log(type=kind, path=str(escrow.workspace / "folder"))


def test_the_persons_attributes_and_edits_stay(escrow):
    escrow.sh("setfattr -n user.a -v agent file folder")
    escrow.host("setfattr -n user.b -v mine file folder; echo mine >> file")
    escrow("commit")
    assert on_host(escrow) == "file a=agent b=mine folder a=agent b=mine folder/inner a=old"
    assert escrow.host("cat file").stdout == "text\nmine\n"


@pytest.mark.parametrize("path, script", [
    ("file", "setfattr -n user.a -v agent file"), ("folder", "setfattr -x user.a folder"),
    ("file", "cp -a file copy; echo more >> copy; mv copy file"),
    ("file", "setfattr -n user.a -v agent file; mv file moved")])
def test_one_that_both_changed_is_a_conflict(escrow, path, script):
    escrow.sh(script)
    escrow.host(f"setfattr -n user.a -v mine {path}")
    before = on_host(escrow)
    assert "both changed its attribute user.a" in escrow("commit", code=3).stderr
    escrow("commit", "--on-conflict", "agent")
    assert "mine" not in on_host(escrow)
    escrow("undo")
    assert on_host(escrow) == before


@pytest.mark.parametrize("rename, folder", [("true", "folder"), ("mv folder other", "other")])
def test_a_clash_on_a_folder_is_no_conflict_of_what_it_holds(escrow, rename, folder):
    escrow.sh(f"setfattr -n user.a -v agent folder; echo work | tee -a folder/inner > folder/new; {rename}")
    escrow.host("setfattr -n user.a -v mine folder")
    assert "because of 1 conflict" in escrow("commit", code=3).stderr
    escrow("commit", "--on-conflict", "mine")
    assert f"{folder} a=mine b=kept" in on_host(escrow)
    assert escrow.host(f"cat {folder}/*").stdout == "inner\nwork\nwork\n"


@pytest.mark.parametrize("choice", ["markers", "both"])
@pytest.mark.parametrize("edit", ["true", "echo mine >> file"])
def test_a_choice_for_text_settles_no_attribute(escrow, choice, edit):
    escrow.sh("echo agent >> file; setfattr -n user.a -v agent file")
    escrow.host(f"{edit}; setfattr -n user.a -v mine file")
    escrow("commit", "--on-conflict", choice, code=3)
    assert on_host(escrow).startswith("file a=mine")


def test_a_folder_that_both_made_gets_the_attributes_of_both(escrow):
    escrow.sh("mkdir made; setfattr -n user.a -v agent made")
    escrow.host("mkdir -m 700 made; setfattr -n user.a -v mine made; setfattr -n user.b -v mine made")
    assert "both changed its attribute user.a" in escrow("commit", code=3).stderr
    escrow.host("setfattr -x user.a made")
    escrow("commit")
    assert on_host(escrow).endswith("made a=agent b=mine")
    assert escrow.host("stat -c %a made").stdout == "700\n"


def test_an_undo_brings_them_back_from_a_file_that_nobody_may_read(escrow):
    escrow.sh("echo more >> file; chmod 200 file")
    escrow("commit")
    escrow("undo")
    assert on_host(escrow) == BEFORE


def test_a_replaced_files_attributes_leave_room_for_the_new_ones(escrow):
    escrow.host("setfattr -n user.old -v $(printf %03000d 0) file")
    escrow.sh("echo new > next; setfattr -n user.new -v $(printf %03000d 0) next; mv next file")
    escrow("commit")
    assert escrow.host("getfattr --only-values -n user.new file").stdout == "0" * 3000


def test_they_stay_staged_when_the_file_goes_to_a_branch(escrow):
    escrow.host("git init -q; git add .; git commit -qm base")
    escrow.sh("setfattr -n user.a -v agent file; echo new > new")
    escrow("commit", "--branch", "work")
    assert list(escrow.changes()) == ["file"]


@pytest.mark.parametrize("path", ["file", "folder"])
def test_an_undo_stops_at_one_that_the_person_has_changed_since(escrow, path):
    escrow.sh(f"setfattr -n user.a -v agent {path}")
    escrow("commit")
    escrow.host(f"setfattr -n user.a -v mine {path}")
    escrow("undo", code=3)
    assert "mine" in on_host(escrow)


def test_setting_one_is_no_edit_and_no_read(escrow):
    escrow.host("printf 'a\\0' > binary; ln binary twin")
    shell = Shell(escrow)
    shell("cat file; setfattr -n user.c -v 1 binary")
    escrow.host("echo mine | tee -a binary >> file")
    shell("setfattr -n user.c -v 1 file; echo agent > file")
    assert "did not read it again" in escrow("commit", code=3).stderr
    escrow("commit", "binary")
    assert escrow.host("getfattr --only-values -n user.c twin; cat twin").stdout == "1a\0mine\n"


def test_a_read_only_file_of_the_hosts_gets_them(escrow):
    escrow.host("chmod 444 file")
    escrow.sh("chmod u+w file; setfattr -x user.a file; chmod u-w file")
    escrow("commit")
    assert escrow.host("getfattr file; stat -c%a file").stdout == "# file: file\nuser.b\n\n444\n"


def test_those_that_came_and_went_take_no_room(escrow):
    escrow("run", "--max-disk=2M", "--", "/usr/bin/python3", "-c", """import os
for number in range(600):
    os.setxattr("file", f"user.{number}", b"")
    os.removexattr("file", f"user.{number}")
    with open(os.open(".", os.O_TMPFILE | os.O_RDWR)) as unnamed:
        os.setxattr(unnamed.fileno(), "user.a", bytes(3900))""")
    assert escrow.changes() == {}


def test_only_those_that_the_command_changed_are_listed(escrow):
    escrow.sh("mv folder other; mkdir new; setfattr -n user.c new; touch new/file; echo 1 > more")
    escrow("checkpoint", "early")
    escrow.sh("echo 2 > more", "-c")
    escrow("rewind", "early", "more")
    assert escrow("diff", "--since", "early", "--name-status").stdout == ""
    assert [each["path"] for each in escrow.status()["changes"] if "xattrs" in each] == ["new"]


def test_a_change_during_a_live_commit_stays_staged(escrow):
    shell = Shell(escrow, "-s", "live")
    shell("setfattr -n user.c -v 1 file folder")
    commit = start_commit(escrow, shell)
    shell("setfattr -x user.c file folder")
    end_commit(commit)
    assert (shell(ALL).strip(), on_host(escrow)) == (BEFORE, BEFORE.replace("kept", "kept c=1"))
    escrow("commit")
    assert on_host(escrow) == BEFORE


def test_they_follow_a_live_commit_and_a_rewind(escrow):
    shell = Shell(escrow)
    shell("setfattr -n user.c -v 1 file folder")
    escrow("commit")
    escrow("checkpoint", "clean")
    shell("setfattr -x user.c file folder")
    assert shell(ALL).strip() == BEFORE
    escrow("checkpoint", "removed")
    escrow("rewind", "clean")
    assert shell(ALL).strip() == on_host(escrow) == BEFORE.replace("kept", "kept c=1")
    escrow("rewind", "removed")
    escrow("commit")
    assert on_host(escrow) == BEFORE


def test_a_step_that_sets_only_an_attribute_is_a_step(escrow, web):
    web.https()
    with StandInAgent(escrow, web) as agent:
        agent.turn("first", "touch new")
        agent.turn("second", "setfattr -n user.c -v 1 new")
    turns = json.loads(escrow("turns", "--json").stdout)
    assert [[change["path"] for change in turn["changes"]] for turn in turns] == [["new"], ["new"]]


def test_they_travel_in_an_export(escrow, tmp_path):
    escrow.sh("setfattr -x user.a file folder; touch new; setfattr -n user.c -v 0x00ff new")
    escrow("export", tmp_path / "work")
    with Escrow(tmp_path / "other") as other:
        other.host(PROJECT)
        other("import", tmp_path / "work")
        other("commit")
        assert on_host(other) == "file b=kept folder b=kept folder/inner a=old new c=0sAP8="


def test_an_import_has_a_conflict_where_the_clone_has_another_value(escrow, tmp_path):
    escrow.sh("setfattr -n user.a -v agent file folder")
    escrow("export", tmp_path / "work")
    with Escrow(tmp_path / "other") as other:
        other.host(PROJECT + "; setfattr -n user.a -v mine file folder")
        other("import", tmp_path / "work", code=None)
        assert other("commit", code=3).stderr.count("both changed its attribute user.a") == 2


@pytest.mark.parametrize("command, error", [
    ("setfattr -n user.big -v $(printf %04000d 0) file", "No space left"),
    ("setfattr -n user.a /etc/passwd", "Read-only file system"),
    ("setfattr -n user.a ../shown", "Read-only file system"),
    ("setfattr -n security.x file", "Operation not"),
    ("setfattr -n trusted.x file", "Operation not")])
def test_what_could_not_be_committed_is_refused_at_once(escrow, command, error):
    escrow.host("touch ../shown")
    assert error in escrow.sh(command, "--read", escrow.home / "shown", code=1).stderr
    assert escrow.changes() == {}


def test_a_disk_without_attributes_refuses_them(escrow):
    script = f"cd {escrow.workspace}; escrow run -- sh -c 'mkdir d; touch d/f; setfattr -n user.a d/f'"
    assert "not supported" in with_mount(escrow, f"-t ramfs none {escrow.workspace}", script, code=1).stderr


def test_those_of_a_masked_file_are_withheld_and_outlast_its_commit(escrow):
    escrow.host("echo A=b > .env; setfattr -n user.token -v real .env")
    assert escrow.sh("getfattr -d .env; echo C=d >> .env").stdout == ""
    escrow("commit", "--accept-risky")
    assert escrow.host("getfattr --only-values -n user.token .env").stdout == "real"


@pytest.mark.parametrize("change", ["echo x >> p", "echo x 1<> p", "echo x > p", "truncate -s1 p",
                                    "fallocate -l9 p", "chown $(id -u) p", "chown '' p"])
def test_a_change_to_a_program_clears_its_setuid_and_setgid_bits(escrow, change):
    script = f"echo text > p; chmod 6755 p; stat -c%a p; {change}; stat -c%a p"
    assert escrow.sh(script).stdout == "6755\n755\n"
