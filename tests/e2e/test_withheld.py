"""What escrow withholds, it names, and the flag that it names is the cure."""
import re
import socket
import threading

import pytest

HEADING = "It may have needed what escrow withheld"


@pytest.fixture
def port():
    """Of a server on the host's localhost that greets each client."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        def greet():
            try:
                while True:
                    with server.accept()[0] as client:
                        client.sendall(b"hello\n")
            except OSError:
                pass
        threading.Thread(target=greet, daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


def causes(result):
    return result.stderr.partition(HEADING)[2].splitlines()[1:]


def fails_until_its_flag_is_given(escrow, script, **options):
    """Returns the one cause that was named."""
    result = escrow.sh(script, code=None, **options)
    assert result.returncode != 0
    [cause] = causes(result)
    flag = escrow.host("printf '%s\\n' " + cause.partition("to allow: ")[2]).stdout.splitlines()
    assert HEADING not in escrow.sh(script, *flag, **options).stderr
    return cause


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_port_that_is_open_outside(escrow, port, host):
    connect = f"cat </dev/tcp/{host}/{port}"
    cause = fails_until_its_flag_is_given(escrow, f"{connect} || {connect}")
    assert f"localhost:{port} refused" in cause


def test_a_port_that_is_closed_outside_too_is_no_cause(escrow):
    assert HEADING not in escrow.sh("cat </dev/tcp/127.0.0.1/9", code=1).stderr
    assert escrow.log(type="closed_port") == []


def test_traffic_through_a_forwarded_port_is_in_the_headline(escrow, port):
    result = escrow.sh(f"cat </dev/tcp/127.0.0.1/{port}", f"--forward={port}")
    for summary in result.stderr, escrow("status").stdout:
        assert re.match(f"session .*: no changes; it used localhost:{port} .*not staged", summary)


@pytest.mark.parametrize("path, named",
                         [("My Pictures/a.png", "~/My Pictures"), (".config/cat/rc", "~/.config/cat")])
def test_a_hidden_path(escrow, path, named):
    escrow.host(f"install -D /dev/null ~/'{path}'; install -D /dev/null ~/.config/other/rc; touch ~/.bashrc")
    cause = fails_until_its_flag_is_given(escrow, f"test -e ~/.bashrc; test -e ~/absent; cat ~/'{path}'")
    assert f"{named} is hidden, and cat looked for it" in cause


def test_the_persons_own_hide_is_named_and_has_no_flag(escrow):
    escrow.host("touch private.txt")
    [cause] = causes(escrow.sh("cat private.txt", "--hide=private.txt", code=1))
    assert "private.txt is hidden" in cause and "by --hide" in cause and "to allow" not in cause


def test_a_variable_that_a_file_names(escrow):
    escrow.host("echo 'test -n \"$SHOP_MODE\"' > check.sh")
    env = {"SHOP_MODE": "dev", "SHOP": "x", "UNRELATED": "madeupvalue", "DISPLAY": ":0"}
    assert "$SHOP_MODE was not passed in" in fails_until_its_flag_is_given(escrow, "sh check.sh", env=env)
    assert "also not passed in: SHOP, UNRELATED " in escrow("status", "--withheld").stdout
    assert b"madeupvalue" not in escrow.stored_bytes()


def test_a_credential_in_a_variable_is_to_be_bound_and_not_passed(escrow):
    [cause] = causes(escrow.sh('test -n "$SHOP_API_KEY"', code=1, env={"SHOP_API_KEY": "madeupvalue1"}))
    assert "--secret SHOP_API_KEY@HOST" in cause


def test_a_masked_value(escrow):
    escrow.host("echo DB_PASSWORD=madeuppw123 > .env; echo MODE=dev > plain.env")
    cause = fails_until_its_flag_is_given(escrow, "cat plain.env; grep -q 'madeuppw12[3]' .env")
    assert ".env has masked values, and grep read it" in cause


def test_a_run_that_succeeds_names_them_on_request_only(escrow):
    escrow.host("mkdir ~/Pictures ~/'\x1b[2J'")
    assert HEADING not in escrow.sh("test -e ~/Pictures || test -e ~/$'\\e[2J' || true", "-s", "s").stderr
    assert "\x1b" not in escrow("status", "--withheld").stdout
    assert escrow.status("--withheld")["withheld"][1] == {
        "kind": "path", "subject": "~/Pictures", "likely": True, "program": "bash",
        "fix": "--read ~/Pictures"}
    escrow.sh("true", "-s", "s")
    assert escrow.status("--withheld")["withheld"] == []


def test_the_list_of_denials_folds_harmless_and_repeated_lookups(escrow):
    escrow.host("mkdir ~/.config ~/Pictures")
    escrow.sh("for i in 1 2 3; do test -e ~/.config/x || test -e ~/Pictures || true; done")
    shown, folded = escrow("log", "--denied").stdout.splitlines()
    assert "Pictures" in shown and "5 more lookups" in folded
    assert len(escrow("log", "--denied", "--all").stdout.splitlines()) == 6
