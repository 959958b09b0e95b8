"""Sessions that stay running, and jobs in them."""
import json
import os
import socket
import struct


def is_running(escrow):
    return any(each["running"] for each in json.loads(escrow("ls", "--json").stdout))


def job(escrow, script, *flags):
    """Starts a bash script with `escrow exec`, and waits until it prints "ready"."""
    client = escrow.start("exec", *flags, "--", "bash", "-c", script)
    assert client.stdout.readline() == "ready\n", client.stderr.read()
    return client


def supervisor_at(control):
    """The process that listens at a control socket."""
    directory = os.open(control.parent, os.O_PATH)
    with socket.socket(socket.AF_UNIX) as client:
        try:
            client.connect(f"/proc/self/fd/{directory}/control")
        finally:
            os.close(directory)
        return struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def supervisor_of(escrow):
    [control] = escrow.state.glob("workspaces/*/*/control")
    return supervisor_at(control)
