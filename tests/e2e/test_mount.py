"""`escrow mount`: the session's files in a folder, for an editor outside."""
import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import inotify
from support.escrow import TIMEOUT, wait_until
from support.inotify import Events
from support.live import is_running, job, supervisor_of


@pytest.fixture(autouse=True)
def project(escrow):
    escrow.host("""git init -q; mkdir src; echo one > src/a; echo two > src/b; echo top > top
                   git add .; git commit -qm first""")


@pytest.fixture
def mount(escrow):
    """Starts `escrow mount`, and returns the process and its folder."""
    started = []

    def start(*flags):
        started.append(escrow.start("mount", *flags))
        line = started[-1].stdout.readline()
        assert line, started[-1].stderr.read()
        return started[-1], Path(line.rstrip("\n"))
    yield start
    for process in started:
        process.terminate()
        process.wait(TIMEOUT)
    escrow("ls")


def inside(escrow, script):
    return escrow("exec", "--", "bash", "-ec", script).stdout


def text(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        return None


def follow(escrow, folder, script):
    """Runs a script in the session, and waits until the mount has caught up."""
    mark = os.urandom(4).hex()
    inside(escrow, f"{script}\necho {mark} > mark")
    wait_until(lambda: text(folder / "mark") == mark + "\n", "the mount to follow")


def is_mounted(folder):
    return str(folder) in Path("/proc/self/mounts").read_text()


def end(process):
    process.terminate()
    assert process.wait(TIMEOUT) == 0
    return process.stderr.read()


def test_it_shows_the_tree_that_the_session_sees(escrow, live, mount):
    escrow.host("mkdir -p old/deep/empty gone/deep; echo x > old/deep/f; echo y > gone/deep/g; echo z > kind")
    _, folder = mount()
    listing = "find . -name .git -prune -o -type d -print -o -printf '%p %y %m %s %l\n' | sort; cat top src/*"
    for script in ["echo more >> top; echo new > src/c; rm src/a; mkdir -p x/y; ln -s src/b link",
                   "mv old new; rm -r gone; chmod +x top; rm kind; mkdir kind; echo in > kind/f",
                   "rm -r new x; echo file > x; mkdir gone; mv src/b src/d",
                   "git add -A; git commit -qm second"]:
        follow(escrow, folder, script)
        assert escrow.host(listing, cwd=folder).stdout == inside(escrow, listing)
    assert escrow.host("git log --format=%s", cwd=folder).stdout == "second\nfirst\n"
    escrow("commit")
    follow(escrow, folder, "echo after > top")
    assert escrow.host(listing, cwd=folder).stdout == inside(escrow, listing)
    escrow("discard")
    wait_until(lambda: text(folder / "top") == "top\nmore\n", "the discard to show")


def test_it_is_read_only_unless_asked(escrow, live, mount):
    _, folder = mount()
    for change in (lambda: (folder / "top").write_text("x"), (folder / "new").touch, (folder / "top").unlink,
                   (folder / "d").mkdir, lambda: (folder / "top").chmod(0o600),
                   lambda: (folder / "top").rename(folder / "other")):
        with pytest.raises(OSError) as refusal:
            change()
        assert refusal.value.errno == errno.EROFS
    assert not os.access(folder / "top", os.W_OK) and escrow.changes() == {}


def test_it_is_closed_to_other_users_and_has_no_setuid_or_devices(escrow, live, mount):
    _, folder = mount("--write")
    [line] = [line for line in Path("/proc/self/mounts").read_text().splitlines() if f" {folder} " in line]
    options = set(line.split()[3].split(","))
    assert {"nosuid", "nodev", f"user_id={os.getuid()}"} <= options and "allow_other" not in options


def test_a_watcher_hears_the_agent_and_the_host(escrow, live, mount):
    _, folder = mount()
    with subprocess.Popen([sys.executable, inotify.__file__, ".", "src"], cwd=folder,
                          stdout=subprocess.PIPE) as watcher:
        try:
            events = Events(watcher)
            for script, event, path, expected in [
                    ("echo new > src/c", "create src/c", "src/c", "new\n"),
                    ("echo more >> src/a", "modify src/a", "src/a", "one\nmore\n"),
                    ("echo saved > t; mv t top", "moved_to top", "top", "saved\n"),
                    ("rm src/b", "delete src/b", "src/b", None),
                    ("mkdir d; echo in > d/f", "create d", "d/f", "in\n"),
                    ("rm -r d", "delete d", "d/f", None)]:
                inside(escrow, script)
                events.until(event)
                # As on a disk, a new file can be heard of before it is written.
                wait_until(lambda: text(folder / path) == expected, f"{expected!r} in {path}")
            escrow.host("echo mine > src/mine")
            events.until("create src/mine")
        finally:
            watcher.kill()


def test_an_open_file_grows_while_the_agent_keeps_it_open(escrow, live, mount):
    _, folder = mount()
    writer = job(escrow, "exec 3> out; echo one >&3; echo ready; read; echo two >&3; read")
    wait_until(lambda: text(folder / "out") == "one\n", "the first line")
    with open(folder / "out") as file:
        assert file.read() == "one\n"
        print(file=writer.stdin, flush=True)
        assert wait_until(file.read, "the second line") == "two\n"


def test_masks_and_hides_hold(escrow, mount):
    escrow.host("echo API_KEY=sk-made-up-0123456789abcdef > .env; echo plans > notes.secret")
    escrow("start", "--hide=*.secret")
    _, folder = mount("--write")
    assert text(folder / ".env") == inside(escrow, "cat .env") != text(escrow.workspace / ".env")
    assert "notes.secret" not in os.listdir(folder) and not (folder / "notes.secret").exists()
    with pytest.raises(PermissionError):
        (folder / "notes.secret").write_text("x")
    follow(escrow, folder, "cp .env copy; mv .env src/moved; ln -s notes.secret link")
    escrow.host("grep -R -e made-up-0123 -e plans --exclude-dir=.git .", cwd=folder, code=1)


def test_risky_changes_show_as_on_the_host_with_a_line_that_says_so(escrow, live, mount):
    escrow.host("echo {} > package.json")
    process, folder = mount("--write")
    follow(escrow, folder, """echo evil > .git/hooks/pre-commit; git config core.fsmonitor evil
        mkdir .vscode; echo evil > .vscode/tasks.json; ln -s /etc/passwd out; ln -sf ../.. top
        echo '{"scripts": {"postinstall": "evil"}}' > package.json""")
    for path in (".git/hooks/pre-commit", ".git/config", ".vscode/tasks.json", "out", "top", "package.json"):
        assert text(folder / path) == text(escrow.workspace / path)
    with pytest.raises(PermissionError):
        (folder / "package.json").write_text("{}")
    follow(escrow, folder, "echo '{\"name\": \"fine\"}' > package.json")
    assert "fine" in text(folder / "package.json")
    said = end(process)
    for path in (".git/hooks/pre-commit", ".git/config", ".vscode/tasks.json", "out", "package.json"):
        assert said.count(f"withheld: {path} ") == 1
    assert "package.json was not changed" in said


@pytest.mark.parametrize("person, agent, path", [
    ("mkdir cfg; ln -s cfg .vscode", "echo evil > .vscode/tasks.json", ".vscode/tasks.json"),
    ("ln -s cfg .vscode", "mkdir cfg; echo evil > cfg/tasks.json", ".vscode/tasks.json"),
    ("mkdir .vscode; ln -s ../top .vscode/tasks.json", "echo evil > top", ".vscode/tasks.json"),
    ("true", "mkdir cfg; echo evil > cfg/tasks.json; ln -s cfg .vscode", ".vscode/tasks.json"),
    ("true", "mkdir cfg; echo evil > cfg/tasks.json; ln -s ../cfg src/.vscode", "src/.vscode/tasks.json"),
    ("ln -s hop .vscode", "mkdir cfg; echo evil > cfg/tasks.json; ln -s cfg hop", ".vscode/tasks.json")])
def test_a_risky_change_is_withheld_through_a_symlink_too(escrow, live, mount, person, agent, path):
    escrow.host(person)
    process, folder = mount()
    follow(escrow, folder, agent)
    assert inside(escrow, f"cat {path}") == "evil\n"
    assert text(folder / path) == text(escrow.workspace / path)
    assert "withheld: " in end(process)


def test_a_file_that_keeps_turning_risky_never_shows_so(escrow, live, mount):
    _, folder = mount()
    job(escrow, """cp .git/config /tmp/config; echo ready; mkdir -p .vscode
        for ((i = 0; ; i++)); do
          { cat /tmp/config; echo "[user]\nname = n$i"; } > .git/config; sleep .02
          echo '[core]\nfsmonitor = evil' >> .git/config; echo evil > .vscode/tasks.json; rm .vscode/*
        done""")
    versions = set()

    def look():
        versions.add(text(folder / ".git/config"))
        assert "evil" not in str(versions) and text(folder / ".vscode/tasks.json") is None
        return len(versions) > 8
    wait_until(look, "several harmless versions")


def test_a_symlink_into_the_workspace_stays_in_the_mount(escrow, live, mount):
    _, folder = mount("--write")
    follow(escrow, folder, "ln -s $PWD/top src/absolute; ln -s ../project/top around")
    for link in ("src/absolute", "around"):
        (folder / link).write_text(link)
        assert inside(escrow, "cat top") == link
    assert text(escrow.workspace / "top") == "top\n"


def test_a_write_does_not_follow_a_symlink_that_took_a_directorys_place(escrow, live, mount):
    _, folder = mount("--write")
    follow(escrow, folder, "mkdir /tmp/other; rm -r src; ln -s /tmp/other src")
    with pytest.raises(OSError):
        (folder / "src/new").write_text("x")
    assert inside(escrow, "ls /tmp/other") == ""
    assert sorted(os.listdir(escrow.workspace / "src")) == ["a", "b"]


@pytest.mark.parametrize("backup", ["yes", "no"])
def test_vim_fixes_a_line_and_the_agent_sees_it(escrow, mount, backup):
    run = escrow.start("run", "--", "bash", "-c", "echo 'a tpyo' > src/a; echo ready; read; cat src/a; read")
    assert run.stdout.readline() == "ready\n"
    _, folder = mount("--write")
    escrow.host(f"vim -eN -u NONE -c 'set backupcopy={backup} backupskip=' -c s/tpyo/typo/ -c wq src/a",
                cwd=folder)
    print(file=run.stdin, flush=True)
    assert run.stdout.readline() == "a typo\n" == text(folder / "src/a")
    assert escrow.changes() == {"src/a": "modified"} and text(escrow.workspace / "src/a") == "one\n"
    wait_until(lambda: [each for each in escrow.log(by="person", path=str(escrow.workspace / "src/a"))
                        if each["type"] in ("write", "create")], "the person's write in the log")
    assert "by" not in escrow.log(type="write", path=str(escrow.workspace / "src/a"))[0]


def test_ordinary_tools_write_as_on_a_plain_directory(escrow, live, mount):
    _, folder = mount("--write")
    script = """set -e; mkdir -p x/y; seq 100000 > /tmp/$$; cp /tmp/$$ x/y/big; rm /tmp/$$; mv x z; cd z/y
        echo end >> big; truncate -s 300000 big; cd ../..; sed -i s/one/uno/ src/a; chmod 755 top
        ln -s top link; rm src/b; mkdir e; rmdir e; touch -d @1000000000 top; sync top""".replace(
        "/tmp", str(escrow.directory))
    listing = "find * -type d -print -o -printf '%p %y %m %s %l\n' | sort; cksum src/a z/y/*; date -r top"
    escrow.host("cp -a . ../plain")
    expected = escrow.host(f"{script}\n{listing}", cwd=escrow.home / "plain").stdout
    assert escrow.host(f"{script}\n{listing}", cwd=folder).stdout == expected == inside(escrow, listing)


def test_a_file_that_both_changed_is_merged_unless_it_can_be_written(escrow, live, mount):
    escrow.host("seq 9 > top")
    inside(escrow, "sed -i s/9/agent/ top")
    escrow.host("sed -i '1i mine' top")
    assert text(mount(escrow.directory / "read")[1] / "top").split() == ["mine", *"12345678", "agent"]
    _, folder = mount("--write")
    offset = text(folder / "top").index("5")
    escrow.host(f"printf X | dd of=top bs=1 seek={offset} conv=notrunc", cwd=folder)
    escrow("commit")
    assert text(escrow.workspace / "top").split() == ["mine", *"1234X678", "agent"]


def test_git_in_the_folder_reads_and_leaves_no_lock(escrow, live, mount):
    inside(escrow, "echo x >> top; touch src/a")
    _, folder = mount("--write")
    assert escrow.host("git status -s", cwd=folder).stdout == " M top\n"
    assert "Read-only file system" in escrow.host("! git add top 2>&1", cwd=folder).stdout
    escrow.host("! mv .git other", cwd=folder)
    inside(escrow, "git commit -qam next")


def test_a_session_that_is_not_running_runs_for_that_long(escrow, mount):
    escrow.sh("echo staged > new")
    process, folder = mount("--write", escrow.directory / "view")
    assert folder == escrow.directory / "view" and text(folder / "new") == "staged\n"
    (folder / "mine").write_text("x")
    still_open = os.open(folder, os.O_RDONLY)
    assert end(process) == ""
    os.close(still_open)
    assert not folder.exists() and not is_running(escrow)
    assert escrow.changes() == {"new": "added", "mine": "added"}


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_session_that_ends_unmounts_with_a_message(escrow, live, mount, how):
    process, folder = mount("--write")
    with pytest.raises(OSError), open(folder / "new", "wb", buffering=0) as file:
        escrow("stop") if how == "stop" else os.kill(supervisor_of(escrow), signal.SIGKILL)
        assert process.wait(TIMEOUT) == 1
        assert f"session {live} has ended" in process.stderr.read() and not folder.exists()
        file.write(b"too late")


def test_the_next_command_cleans_up_after_a_kill(escrow, live, mount):
    (process, folder), (_, other) = mount(), mount()
    job(escrow, "echo ready; for ((i = 0; ; i++)); do echo $i > f$((i % 300)); done")
    wait_until((folder / "f299").exists, "events to be under way")
    process.kill()
    process.wait(TIMEOUT)
    assert is_mounted(f"{folder} ")
    escrow("ls")
    assert not is_mounted(f"{folder} ") and not folder.exists() and text(other / "top") == "top\n"


def test_fusermount_ends_it_too(escrow, live, mount):
    (escrow.directory / "view").mkdir()
    process, folder = mount(escrow.directory / "view")
    subprocess.run(["fusermount3", "-u", folder], check=True)
    assert process.wait(TIMEOUT) == 0 and os.listdir(folder) == []


def test_a_bad_folder_is_refused(escrow, live, mount):
    escrow.host("mkdir ../full; touch ../full/file")
    _, taken = mount()
    for folder, reason in [("view", "can see"), (".", "can see"), ("../full", "not an empty folder"),
                           ("../full/file", "not an empty folder"), ("", "empty word"), (taken, "in use")]:
        assert reason in escrow("mount", folder, code=2).stderr
    assert "No such file" in escrow("mount", "../no/such", code=1).stderr
    assert not (escrow.workspace / "view").exists()


def test_a_merged_file_follows_the_persons_edits_while_the_agent_is_idle(escrow, mount):
    escrow.host("seq 9 > notes")
    escrow("start")
    _, folder = mount()
    follow(escrow, folder, "sed -i s/1/agent/ notes")
    escrow.host("sed -i s/9/mine/ notes")
    wait_until(lambda: text(folder / "notes").split()[::8] == ["agent", "mine"], "the merge")


@pytest.mark.parametrize("is_mounted_first", [False, True])
def test_a_merged_file_follows_the_person_in_a_folder_that_nobody_has_listed(escrow, mount, is_mounted_first):
    escrow.host("mkdir -p deep/er; seq 9 > deep/er/notes")
    escrow("start")
    if not is_mounted_first:
        inside(escrow, "sed -i s/1/agent/ deep/er/notes")
    _, folder = mount()
    if is_mounted_first:
        inside(escrow, "sed -i s/1/agent/ deep/er/notes; touch mark")
        wait_until((folder / "mark").exists, "the snapshot")
    escrow.host("sed -i s/9/mine/ deep/er/notes")
    wait_until(lambda: text(folder / "deep/er/notes").split()[::8] == ["agent", "mine"], "the merge")


def test_a_merged_file_follows_the_person_after_they_remove_its_folder_and_make_it_anew(escrow, mount):
    escrow.host("mkdir -p deep/er; seq 9 > deep/er/notes")
    escrow("start")
    inside(escrow, "sed -i s/1/agent/ deep/er/notes")
    _, folder = mount()
    escrow.host("rm -r deep; touch mark")
    wait_until((folder / "mark").exists, "the removal")
    for word in ("first", "second"):
        escrow.host(f"mkdir -p deep/er; seq 9 | sed s/9/{word}/ > deep/er/notes")
        wait_until(lambda: text(folder / "deep/er/notes").split()[::8] == ["agent", word], "the merge")


@pytest.mark.parametrize("key", ["sk-live-abcdefghijklmnopqrstuvwx123456", "ghp_" + "abcdefghi012" * 3])
@pytest.mark.parametrize("editor", [
    "sed -i s/DEBUG=1/DEBUG=2/", "vim -esN -u NONE -c 'set uc=1' -c preserve -c %s/DEBUG=1/DEBUG=2/ -c wq"])
def test_an_editor_saves_a_masked_file_and_leaves_no_temporary_one(escrow, mount, editor, key):
    escrow.host(f"printf 'API_KEY={key}\\nDEBUG=1\\n' > .env")
    escrow("start")
    _, folder = mount("--write")
    escrow.host(f"{editor} {folder}/.env")
    assert escrow.changes() == {".env": "modified"}
    escrow("commit")
    assert text(escrow.workspace / ".env") == f"API_KEY={key}\nDEBUG=2\n"
