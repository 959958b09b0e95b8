"""Each script prints under escrow what it prints in a plain directory, and commits to the same tree."""
import pytest

from support.shell import Shell
from support.trees import tree_of, twin_of

PYTHON = """/usr/bin/python3 -IS - <<'END'
import ctypes, errno, fcntl, mmap, os, socket, time
libc = ctypes.CDLL(None, use_errno=True)
def attempt(function, *arguments):
    try:
        return print(function(*arguments))
    except OSError as error:
        print(function.__name__, errno.errorcode[error.errno])
def rename(old, new, flags):
    if libc.renameat2(-100, old.encode(), -100, new.encode(), flags):
        raise OSError(ctypes.get_errno(), "")
def opens(path, flags=os.O_RDONLY):
    os.close(os.open(path, flags))
%s
END"""

START = "mkdir -p dir/sub empty; echo inner > dir/sub/file; echo text > file; echo other > other"

# name: (what the person had done after START, what the command does)
CASES = {
    "a directory moves with all in it":
        (":", "mv dir moved; echo more >> moved/sub/file; mv moved/sub .; ls -R"),
    "two directories swap names": (":", "mv dir x; mv empty dir; mv x empty; ls -R"),
    "a directory moves into its own child": (":", "mv dir/sub x; mv dir x/dir; mv x dir; ls -R"),
    "a directory made again starts empty": (":", "rm -r dir; mkdir -p dir/sub; ls -AR dir"),
    "kinds of file trade names": (":", "rm -r dir file; echo f > dir; mkdir file; rm other; ln -s dir other"),
    "an inode keeps its number": (":", """n=$(stat -c %i file dir); echo more >> file; mv file f; mv dir d
        test "$n" = "$(stat -c %i f d)" """),
    "a write reaches names never looked up": ("ln file dir/sub/twin", "echo more >> file; chmod 600 file"),
    "link counts": ("ln file twin", """mkdir dir/{a,b}; mv empty dir; rmdir dir/a; ln file third; rm twin
        mv other third; stat -c %h . dir file third"""),
    "an open file outlives its names": (":", """exec 3<> file 4< other; rm file; mv dir/sub/file other
        echo new >&3; cat /dev/fd/3 - <&4; stat -Lc '%h %s' /dev/fd/3"""),
    "the current directory is removed": (":", "cd empty; rmdir ../empty; ls -A; ! touch file; stat -c %h ."),
    "names of any bytes": (":", r"""touch -- $'\n' $'\x80' -x ' ' .wh.file .escrow-0 $(printf %0255d)
        ! touch $(printf %0256d); ls -bA"""),
    "paths longer than PATH_MAX": (":", PYTHON % """
attempt(os.stat, "a/" * 2048)
attempt(os.symlink, "t" * 4096, "link")
os.symlink("t" * 4095, "link")
for _ in range(20):
    os.mkdir("d" * 250)
    os.chdir("d" * 250)
os.symlink("target", "deep")"""),
    "errors have their exact codes": ("ln -s loop loop", PYTHON % """
for path in "missing", "file", "file/x", "dir", "dir/.", "dir/..", "loop/x", "x" * 256, "":
    for function in os.rmdir, os.readlink, os.listdir:
        attempt(function, path) if (function, path[:3]) != (os.listdir, "dir") else None
    attempt(os.link, path, "other")
    attempt(os.rename, path, "empty/no/place")
    attempt(opens, path, os.O_WRONLY)
for old, new in ("file", "dir"), ("dir", "file"), ("empty", "dir"), ("dir", "dir/sub/x"), ("dir/sub", "dir"):
    attempt(os.rename, old, new)
attempt(os.link, "dir", "new")
attempt(os.unlink, "dir")
attempt(os.mkdir, "loop")
attempt(os.truncate, "dir", 0)
attempt(opens, "file", os.O_CREAT | os.O_EXCL)
attempt(opens, "file", os.O_DIRECTORY)"""),
    "renames that exchange or do not replace": (":", PYTHON % """
for flags in 1, 2, 3:
    for old, new in ("file", "other"), ("file", "dir"), ("other", "absent"), ("empty", "empty"):
        attempt(rename, old, new, flags)"""),
    "what changes which time": (":", PYTHON % """
def times():
    return [(os.stat(name).st_mtime_ns, os.stat(name).st_ctime_ns) for name in ("file", "dir", "empty")]
held = os.open("file", os.O_RDWR)
for action in ["os.write(held, b'x')", "os.ftruncate(held, 2)", "os.chmod('file', 0o600)", "opens('file', 2)",
               "os.link('file', 'dir/l')", "os.rename('dir/l', 'empty/l')", "os.unlink('empty/l')",
               "os.chown('file', -1, os.getegid())", "os.mkdir('dir/new')", "os.rmdir('dir/new')",
               "opens('file', os.O_WRONLY | os.O_TRUNC)", "os.posix_fallocate(held, 0, 9)", "os.utime('dir')",
               "attempt(os.rmdir, 'dir/sub')", "os.symlink('x', 'empty/s')", "os.read(held, 1)"]:
    before = times()
    while time.clock_gettime_ns(5) <= max(map(max, before)):  # the kernel's coarse clock
        pass
    eval(action)
    print(action, [(new[0] > old[0], new[1] > old[1]) for new, old in zip(times(), before)])
os.utime("file", ns=(1, -1_000_000_001))
print(os.stat("file").st_atime_ns, os.stat("file").st_mtime_ns)"""),
    "holes and allocated space": ("truncate -s 8M sparse", PYTHON % """
held = os.open("sparse", os.O_RDWR)
os.pwrite(held, b"x" * 65536, 4 << 20)
print(os.lseek(held, 0, os.SEEK_DATA), os.lseek(held, 4 << 20, os.SEEK_HOLE), os.fstat(held).st_blocks < 999)
os.posix_fallocate(held, 8 << 20, 1 << 20)
print(os.fstat(held).st_size, os.fstat(held).st_blocks > 2000)
print(libc.fallocate(held, 3, ctypes.c_long(4 << 20), ctypes.c_long(8192)))
print(os.pread(held, 2, (4 << 20) + 8191))"""),
    "FIFOs and sockets": (":", "mkfifo pipe; echo through > pipe & cat pipe\n" + PYTHON % """
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind("socket")
server.listen()
client.connect("socket")
client.send(b"hello")
print(server.accept()[0].recv(9), oct(os.stat("socket").st_mode))"""),
    "a listing while its directory changes": ("cd empty; touch {1..2000}", PYTHON % """
os.chdir("empty")
seen = []
for entry in os.scandir():
    if entry.name.isdigit():
        seen.append(int(entry.name))
        os.rename(entry.name, "n" + entry.name) if seen[-1] % 2 else os.listdir() if seen[-1] < 9 else None
print(sorted(seen) == list(range(1, 2001)), len(os.listdir()))"""),
    "mappings and writes see each other": (":", PYTHON % """
early = mmap.mmap(os.open("file", os.O_RDONLY), 4, prot=mmap.PROT_READ)
held = os.open("file", os.O_RDWR)
shared = mmap.mmap(held, 4)
os.write(held, b"1")
shared[1:2] = b"2"
print(early[:], shared[:], os.pread(held, 9, 0))"""),
    "locks hold across the first write": (":", """exec 3< file; flock 3; echo more >> file
        flock -n file true || echo held; exec 3<&-; flock -n file true"""),
    "appends from many processes":
        (":", "for i in 1 2 3 4; do for j in {1..200}; do echo x >> file; done & done; wait"),
    "permissions": ("chmod 444 file; chmod 555 dir; chmod 311 empty", """set +e
        echo x > file; echo $?; touch dir/new; echo $?; rm -r dir/sub; echo $?; ls empty; echo $?
        mv dir empty; echo $?; truncate -s0 file; echo $?; test -w file; echo $?; ./other; echo $?
        chmod 0 other; cat other; echo $?; chmod 600 other; (umask 777; echo made > sealed); rm -f file"""),
    "a new directory passes on its group bit": (":", "chmod g+s dir; mkdir dir/new; stat -c %a dir/new"),
    "what the person had sealed": ("chmod 200 file; chmod 0 other dir/sub dir", """echo more >> file
        chmod -R u+rwX .; cat file other dir/sub/file; mv dir/sub/file .; rm -r dir/sub"""),
    "readers and mappings see a writer's bytes at once": (":", PYTHON % """
writer = os.open("new", os.O_WRONLY | os.O_CREAT | os.O_DSYNC)
for turn in range(3):
    with open("new", "r+b", buffering=0) as reader:
        for piece in b"a" * 100, b"b" * 5000, b"c":
            os.write(writer, piece)
            print(reader.read()[-len(piece):] == piece)
        with mmap.mmap(reader.fileno(), 0) as pages:
            pages[turn:turn + 2] = b"mm"
            os.pwrite(writer, b"w", turn + 1)
            print(pages[:6])
    os.pwrite(writer, b"alone", 50)
    print(open("new", "rb").read(60))
    os.pwrite(writer, b"again", 50)"""),
    "what a mapping stores over a write that it has seen stays": (":", PYTHON % """
writer = os.open("new", os.O_WRONLY | os.O_CREAT)
places = range(0, 200 * 4096, 4096)
os.ftruncate(writer, places.stop)
mapped = os.open("new", os.O_RDWR)
libc.fcntl(mapped, fcntl.F_SETFL, os.O_DIRECT)  # where the disk has it; a mapping is cached all the same
pages = mmap.mmap(mapped, 0)
if os.fork() == 0:
    for place in places:
        while pages[place] != ord("w"):
            pass
        pages[place] = ord("m")
        pages.flush(place, 4096)
        pages[place + 4095] = 1
    os._exit(0)
for place in places:
    os.pwrite(writer, b"w", place)
    while pages[place + 4095] == 0:
        os.sched_yield()
os.wait()
print(pages[::4096])"""),
    "many files are followed while they are written": (":", PYTHON % """
import threading
def follow(name, file):
    seen = b""
    while len(seen) < 30000:
        seen += os.read(file, 65536)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        time.sleep(0.001)
    results[name] = seen == name.encode() * 10000
def fill(name, file):
    for _ in range(20):
        os.write(file, name.encode() * 500)
results = {}
threads = [threading.Thread(target=work, args=(name, os.open(name, flags)))
           for name in map(str, range(100, 140))
           for work, flags in ((fill, os.O_WRONLY | os.O_CREAT), (follow, os.O_RDONLY))]
for step in "start", "join":
    [getattr(thread, step)() for thread in threads]
print(sorted(results.items()))"""),
    "programs are written and run":
        (":", "cp /bin/echo program; ./program one; cp /bin/true program; ./program two"),
    "a database in WAL mode": (":", PYTHON % """
import sqlite3
writer, reader = sqlite3.connect("db"), sqlite3.connect("db")
writer.executescript("pragma journal_mode=wal; create table t(a); insert into t values (1), (2)")
writer.executescript("update t set a = a * 7")
print(*reader.execute("select sum(a) from t"), *reader.execute("pragma integrity_check"))
writer.close()
reader.close()"""),
}


@pytest.mark.parametrize("name", CASES)
def test_as_in_a_plain_directory(escrow, name):
    setup, script = CASES[name]
    twin = twin_of(escrow)
    for directory in twin, escrow.workspace:
        escrow.host(f"set -e; {START}; {setup}", cwd=directory)
    before = tree_of(escrow.workspace)
    assert escrow.sh(f"set -e; {script}", "-q").stdout == escrow.host(f"set -e; {script}", cwd=twin).stdout
    assert tree_of(escrow.workspace) == before
    changed = escrow.changes()
    escrow("commit", "--accept-risky")
    assert tree_of(escrow.workspace) == tree_of(twin)
    if changed:
        escrow("undo")
    assert tree_of(escrow.workspace) == before
    assert escrow.changes() == changed


@pytest.mark.parametrize("change", ["echo more >> file", ": > file", "truncate -s1 file",
                                    "{ chmod 6755 file; echo more; } > file"])
def test_a_write_drops_the_bits_that_give_privilege(escrow, change):
    assert escrow.sh(f"echo text > file; chmod 6755 file; {change}; stat -c %a file", "-q").stdout == "755\n"


DIRTY_PAGE = """
import mmap, os, time
writer = os.open("file", os.O_WRONLY | os.O_CREAT)
os.write(writer, b"." * (50 << 20))
page = mmap.mmap(os.open("file", os.O_RDWR), 4096)
print(flush=True)
input()
if os.fork() == 0:
    time.sleep(0.005)
    page[0] = ord("m")
else:
    os.pwrite(writer, b"written", 2)
    os.wait()
"""


def test_a_mapping_that_dirties_a_page_during_a_write_to_it_loses_neither(escrow):
    run = escrow.start("run", "--", "python3", "-c", DIRTY_PAGE)
    run.stdout.readline()
    escrow("checkpoint")  # so that the write takes as long as a copy of the file
    run.communicate("\n")
    assert escrow("cat", "file").stdout[:10] == "m.written."


def test_a_directory_that_loses_its_search_bit_closes(escrow):
    escrow.host("mkdir dir; touch dir/file")
    probe = "stat -c %n dir/file 2>&1 | sed 's/.*: //'"
    truth = escrow.host(f"chmod 600 dir; {probe}; chmod 755 dir").stdout
    shell = Shell(escrow)
    shell("test -e dir/file; chmod 600 dir")
    shell.wait_for(probe, truth)
