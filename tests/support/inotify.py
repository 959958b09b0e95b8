"""A real inotify watcher. As a program: prints "ready", then "EVENT PATH" for each event on its arguments."""
import ctypes
import os
import select
import struct
import sys
import time

NAMES = {0x2: "modify", 0x4: "attrib", 0x8: "close_write", 0x40: "moved_from", 0x80: "moved_to",
         0x100: "create", 0x200: "delete", 0x400: "delete_self", 0x4000: "overflow"}
DEADLINE_SECONDS = 30


class Events:
    """The lines of that program, from a pipe."""

    def __init__(self, process):
        self._pipe = process.stdout.fileno()
        self._rest = b""
        self.until("ready")

    def until(self, last):
        """Returns the events up to and with `last`."""
        seen = []
        deadline = time.monotonic() + DEADLINE_SECONDS
        while last not in seen[-1:]:
            if b"\n" in self._rest:
                line, self._rest = self._rest.split(b"\n", 1)
                seen.append(line.decode())
                continue
            ready = select.select([self._pipe], [], [], max(deadline - time.monotonic(), 0))[0]
            more = os.read(self._pipe, 65536) if ready else b""
            assert more, f"no '{last}' after {seen[-20:]}"
            self._rest += more
        return seen


def main(paths):
    libc = ctypes.CDLL(None, use_errno=True)
    inotify = libc.inotify_init()
    wanted = sum(NAMES) - 0x4000
    watched = {libc.inotify_add_watch(inotify, os.fsencode(path), wanted): path for path in paths}
    assert -1 not in watched
    print("ready", flush=True)
    while data := os.read(inotify, 65536):
        while data:
            watch, mask, _, length = struct.unpack_from("iIII", data)
            name, data = data[16:16 + length].rstrip(b"\0").decode(), data[16 + length:]
            path = os.path.normpath(os.path.join(watched.get(watch, ""), name))
            sys.stdout.writelines(f"{word} {path}\n" for bit, word in NAMES.items() if mask & bit)
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
