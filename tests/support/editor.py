"""An editor's side of the Agent Client Protocol. It offers everything, and writes files when asked to."""
import json
import os
import select
import socket
import time
from pathlib import Path

from support.escrow import TIMEOUT

CAPABILITIES = {"fs": {"readTextFile": True, "writeTextFile": True}, "terminal": True,
                "auth": {"terminal": True}, "_meta": {"terminal-auth": True, "terminal_output": True}}
OPENING = {"protocolVersion": 1, "clientCapabilities": CAPABILITIES}


def line(**members):
    return json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n"


class Editor:
    """Starts `escrow run ARGUMENTS`, with pipes, or with a socket for each stream as Node.js does."""

    def __init__(self, escrow, *arguments, sockets=False, **options):
        self.received = []  # the messages that `call` has read
        self._unread = b""
        self._next_id = 0
        (inner_input, self._input), (self._output, inner_output) = (
            [end.detach() for end in socket.socketpair()] if sockets else os.pipe() for _ in range(2))
        os.set_blocking(self._input, False)
        self._errors = escrow.directory / "errors"
        with self._errors.open("w") as errors:
            self.process = escrow.start("run", *arguments, stdin=inner_input, stdout=inner_output,
                                        **{"stderr": errors, **options})
        os.close(inner_input)
        os.close(inner_output)

    @property
    def errors(self):
        return self._errors.read_text()

    def write(self, data):
        while data:
            assert select.select([], [self._input], [], TIMEOUT)[1], "the agent does not read"
            data = data[os.write(self._input, data):]

    def read_until(self, end=b"\n"):
        """What is left, if the output ends first."""
        deadline = time.monotonic() + 3 * TIMEOUT
        while end not in self._unread:
            assert select.select([self._output], [], [], max(deadline - time.monotonic(), 0))[0], self.errors
            if not (more := os.read(self._output, 1 << 20)):
                break
            self._unread += more
        text, found, self._unread = self._unread.partition(end)
        return text + found

    def call(self, method, **params):
        """Returns the result, and meanwhile serves the agent's requests."""
        self._next_id += 1
        self.write(line(id=self._next_id, method=method, params=params))
        while text := self.read_until():
            self.received.append(message := json.loads(text))
            if "method" not in message:
                assert "result" in message, (message, self.errors)
                return message["result"]
            if "id" in message:
                self.write(line(id=message["id"], result=self._serve(message["method"], message["params"])))
        raise AssertionError(f"the agent has ended: {self.errors}")

    @staticmethod
    def _serve(method, params):
        if method == "session/request_permission":
            option = next(each for each in params["options"] if each["kind"] == "allow_once")
            return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
        if method == "fs/write_text_file":
            Path(params["path"]).write_text(params["content"])
        return {"content": ""}

    def finish(self):
        """Ends the agent's input, and returns the rest of its output."""
        os.close(self._input)
        rest = b"".join(iter(self.read_until, b""))
        os.close(self._output)
        assert self.process.wait(TIMEOUT) == 0, self.errors
        return rest
