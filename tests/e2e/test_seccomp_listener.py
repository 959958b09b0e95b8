"""Where another program holds the one seccomp listener, as WSL2 may."""
import subprocess

from support.escrow import TIMEOUT

UNDER_A_LISTENER = r"""
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char** words) {
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  struct sock_fprog program = {1, &allow};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
  if (dup(listener) < 0) return 99;
  execv(words[1], words + 1);
}
"""


def test_under_another_seccomp_listener_escrow_says_what_it_cannot_do(escrow):
    holder = escrow.directory / "holder"
    subprocess.run(["cc", "-xc", "-", "-o", holder], input=UNDER_A_LISTENER, text=True, check=True)

    def held(*arguments):
        process = escrow.start(*arguments, under=[holder])
        return "".join(process.communicate(timeout=TIMEOUT)), process.returncode

    said, code = held("doctor")
    assert code == 0 and "note    seccomp listener" in said and "WSL2" in said
    said, code = held("run", "-q", "--", "echo", "works")
    assert code == 0 and said.startswith("works\n") and "the log will lack" in said
    said, code = held("run", "--deny-command=uname", "--", "echo", "works")
    assert code == 125 and "WSL2" in said and "works" not in said
