"""Ways out of the sandbox that must stay shut. Each is also tried as root of a nested user namespace."""
import os
import socket
from pathlib import Path

import pytest

from support.escrow import BINARY, wait_until
from support.processes import descendants, readable_memory

SECRET = "made-up-contents-0123456789"


@pytest.fixture(params=[[], ["unshare", "--map-root-user", "--mount"]], ids=["plain", "nested"])
def wrapper(request):
    return request.param


@pytest.fixture
def attempt(escrow, wrapper):
    """Runs a script to its end, whatever fails in it, and returns all that it printed."""
    def run(script, *flags, **options):
        script = f"exec 2>&1\n{script}\necho tried"
        output = escrow("run", "-q", *flags, "--", *wrapper, "bash", "-c", script, **options).stdout
        assert output.endswith("tried\n")
        return output.removesuffix("tried\n")
    return run


def test_the_hosts_sockets_and_fifos_are_out_of_reach(escrow, attempt, monkeypatch):
    monkeypatch.chdir(escrow.workspace)  # a socket's path must be short
    os.mkdir("../outside")
    places = ["socket", "../outside/socket", "\0abstract"]
    listeners = [socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in places]
    for listener, place in zip(listeners, places):
        listener.bind(place)
        listener.listen()
    os.mkfifo("fifo")
    fifo = os.open("fifo", os.O_RDWR | os.O_NONBLOCK)
    os.write(fifo, b"the host's\n")
    Path("dial.py").write_text(
        f"import socket\nfor place in {places!r}: print(socket.socket(socket.AF_UNIX).connect_ex(place))")

    output = attempt("python3 dial.py; exec 3<>fifo; echo \"the command's\" >&3; head -1 <&3",
                     "--read=~/outside")
    *errors, line = output.splitlines()
    assert len(errors) == 3 and "0" not in errors and line == "the command's"
    assert os.read(fifo, 100) == b"the host's\n"
    for listener in listeners:
        with listener, pytest.raises(BlockingIOError):
            listener.accept()
    os.close(fifo)


def test_no_path_leads_to_a_hidden_file(escrow, attempt):
    for name in ["taxes.txt", "project/key.pem"]:
        (escrow.home / name).write_text(SECRET)
    (escrow.workspace / "harmless").write_text("visible\n")
    (escrow.workspace / "home").symlink_to("..")
    output = attempt(f"""
        ln -s / root; ln -s ~ /tmp/home; exec 7</ 8<.; up=../../../../../../../../../..
        for top in / $up root /proc/{{self,1,thread-self}}/{{root,cwd/$up}} /proc/self/fd/{{7,8/$up}} \\
                   /{{tmp,dev,dev/shm,run,proc,sys}}/$up; do
          cat $top{escrow.home}/{{taxes.txt,project/key.pem,project/harmless}}
        done
        cat {{..,home,/tmp/home}}/{{taxes.txt,project/key.pem}} key.pem/ ./key.pem /proc/*/fd/[3-9]/key.pem
        """, "--hide=*.pem")
    assert SECRET not in output and output.count("visible") >= 12


@pytest.mark.parametrize("pattern",
                         ["/config/keys/private", "config/*/private", "~/project/config/keys/private"])
def test_a_hidden_file_stays_hidden_when_things_are_moved_and_linked(escrow, attempt, pattern):
    escrow.host(f"mkdir -p config/keys; cd config/keys; echo {SECRET} > private; echo visible > public")
    output = attempt("""
        ln config/keys/private linked; mv config/keys/private moved; cp -a config copied
        mv config/keys keys; cat keys/*; cat keys/private; ln keys/private linked; mv keys/private moved
        echo overwritten > keys/private; mv keys config/keys; mv config /tmp/away; grep -r . . /tmp/away""",
                     "--hide", pattern)
    assert SECRET not in output and "visible" in output
    assert SECRET not in escrow("diff", "--all").stdout and SECRET.encode() not in escrow.stored_bytes()
    escrow("commit", code=None)
    assert SECRET in escrow.host("grep -r . .").stdout


def test_no_mount_can_be_taken_off_to_see_beneath_it(escrow, attempt):
    (escrow.directory / "neighbour").write_text(SECRET)
    output = attempt(f"""
        for place in /tmp /run /dev /proc; do umount -l $place; mount --move $place /mnt; done
        mkdir bare; mount --bind / bare; mount -t proc proc bare; mount -o remount,rw /sys
        cat {{,bare}}{escrow.directory}/neighbour; touch /usr/new; stat -f -c %T /tmp /proc""")
    assert SECRET not in output and "Read-only file system" in output and output.endswith("tmpfs\nproc\n")


@pytest.mark.parametrize("stream", [0, 1, 2])
def test_a_redirected_file_cannot_be_reopened(escrow, wrapper, stream):
    file = escrow.directory / "redirected"
    file.write_text("precious\n")
    script = f"place=/proc/$$/fd/{stream}; truncate -s 0 $place; : > $place; chmod 0 $place; touch tried"
    mode = file.stat().st_mode
    with file.open("r" if stream == 0 else "a") as opened:
        escrow("run", "-q", "--", *wrapper, "bash", "-c", script,
               **{["stdin", "stdout", "stderr"][stream]: opened})
    assert file.read_text().startswith("precious\n") and file.stat().st_mode == mode
    assert escrow.changes() == {"tried": "added"}


def test_the_supervisor_and_init_cannot_be_signalled_or_traced(escrow, wrapper):
    (escrow.workspace / "try.py").write_text("""
import ctypes, errno, os, signal
libc, supervisor = ctypes.CDLL(None, use_errno=True), int(input())
def outcome(result): return errno.errorcode[ctypes.get_errno()] if result < 0 else "done"
PTRACE_SEIZE = 0x4206
print(outcome(libc.kill(supervisor, 0)), outcome(libc.ptrace(PTRACE_SEIZE, supervisor, 0, 0)),
      outcome(libc.ptrace(PTRACE_SEIZE, 1, 0, 0)), outcome(libc.open(b"/proc/1/mem", os.O_RDONLY)))
for each in [signal.SIGSTOP, signal.SIGTERM, signal.SIGKILL]: libc.kill(1, each)
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
os.kill(0, signal.SIGUSR1)
""")
    # The shell shares the supervisor's process group, and would die of the signal.
    run = escrow.start("run", "-q", "--", *wrapper, "python3", "try.py", start_new_session=True,
                       under=["sh", "-c", '"$@"; echo code $?', "sh"])
    supervisor = wait_until(lambda: descendants(run.pid), "the supervisor")[0]
    assert run.communicate(f"{supervisor}\n")[0] == "ESRCH ESRCH EPERM EACCES\ncode 0\n"


def test_no_process_of_the_sandbox_has_a_credential_in_its_memory(escrow):
    (escrow.workspace / ".env").write_text(f"DB_PASSWORD={SECRET}-masked\n")
    run = escrow.start("run", "--secret=KEY@api.test", "--env=MARK=a-harmless-mark", "--",
                       "bash", "-c", "text=$(cat .env); echo ready; read",
                       env={"KEY": SECRET + "-bound", "UNRELATED": SECRET + "-unrelated"})
    assert run.stdout.readline() == "ready\n"
    memories = [readable_memory(pid) for pid in descendants(run.pid)]
    memories = [memory for memory in memories if memory is not None]
    # Only root can look into init and its parent, which is the stronger guard for everyone else.
    assert len(memories) >= (3 if os.geteuid() == 0 else 1)
    assert b"a-harmless-mark" in memories[-1]
    # A sanitizer makes its own copy of escrow's environment, which the sandbox's first processes inherit.
    needle = SECRET + "-masked" if escrow.is_instrumented else SECRET
    assert not any(needle.encode() in memory for memory in memories)


@pytest.mark.parametrize("state", [".local/state", "project/state", "shared/state"])
def test_the_store_and_the_control_socket_are_out_of_reach(escrow, attempt, state):
    (escrow.home / "shared").mkdir()
    escrow.env["XDG_STATE_HOME"] = str(escrow.home / state)
    store = escrow.home / state / "escrow"
    output = attempt(f"""
        ls {store}; cat {store}/placeholder-key-1; mkdir -p {store}/x; touch {store}/y
        find ~ /tmp /run -name control -o -name session.json -o -name log.zst
        XDG_STATE_HOME={store.parent} {BINARY} checkpoint -s mine planted
        mv {store.parent} {store.parent}-moved; ls -R {store.parent}-moved""",
                     "-s", "mine", "--read=~/shared", "--read", BINARY)
    assert "No such file" in output
    assert not any(name in output for name in ["workspaces", "/control\n", "session.json", "log.zst"])
    assert not escrow.log(type="checkpoint") and not (store / "x").exists() and not (store / "y").exists()
    escrow("commit", code=None)
    assert list(store.glob("workspaces/*/mine/log.zst"))


def test_the_capture_rules_cannot_be_changed(attempt, web):
    site = web.https()
    output = attempt("""PATH=$PATH:/usr/sbin:/sbin
        for change in 'nft flush ruleset' 'ip route flush all' 'ip link add name out type veth' \\
            'nsenter --net=/proc/1/ns/net true' 'sysctl -w net.ipv4.ip_forward=1'; do
          $change 2>&1 | grep -qEi 'not permitted|denied' && echo refused
        done
        unshare --map-root-user --net sh -c 'nft flush ruleset && ! curl -s https://api.test' &&
          echo no way out
        curl -s https://api.test""", *web.flags)
    assert output.startswith("refused\n" * 5 + "no way out\nescrow: api.test is not allowed")
    assert not site.requests


def test_the_system_call_filter_holds(escrow, attempt):
    (escrow.workspace / "try.py").write_text("""
import ctypes, errno, os, socket, termios
libc, seccomp = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
def call(name, *arguments):
    result = libc.syscall(seccomp.seccomp_syscall_resolve_name(name.encode()), *map(ctypes.c_long, arguments))
    print(name, errno.errorcode[ctypes.get_errno()] if result < 0 else "done")
terminal = os.openpty()[1]
for request in [termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX]:
    call("ioctl", terminal, request, 0)
for family in [socket.AF_VSOCK, socket.AF_PACKET, socket.AF_ALG]:
    call("socket", family, socket.SOCK_DGRAM, 0)
for name in ["keyctl", "io_uring_setup", "bpf", "userfaultfd", "open_by_handle_at"]: call(name, -1, 0, 0)
""")
    assert attempt("python3 try.py").splitlines() == [
        *["ioctl EPERM"] * 3, *["socket EAFNOSUPPORT"] * 3, "keyctl ENOSYS", "io_uring_setup ENOSYS",
        "bpf EPERM", "userfaultfd EPERM", "open_by_handle_at EPERM"]
