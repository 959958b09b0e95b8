"""Subscription logins, with a script in the agent's place. tests/agents has the agents themselves."""
import json
import os

import pytest

from support.certificates import Authority
from support.escrow import wait_until
from support.login import LoginServer
from support.model import Model

AGENT = r"""
file=~/.claude/.credentials.json
field() { grep -o "\"$1\": *\"[^\"]*" | cut -d'"' -f4; }
access=$(field accessToken < $file) refresh=$(field refreshToken < $file)
use() { curl -s -H "Authorization: Bearer $access" https://api.anthropic.com/echo; echo; }
renew() {
  curl -s https://platform.claude.com/v1/oauth/token \
    -d "{\"grant_type\": \"refresh_token\", \"refresh_token\": \"$refresh\", \"smuggled\": 1}" |
    tee /tmp/reply
  access=$(field access_token < /tmp/reply); echo
}
"""


@pytest.fixture
def model(escrow):
    with Model(Authority(escrow.directory / "authority"), "") as instance:
        instance.login = LoginServer(escrow.home, "claude")
        instance.flags += ["--profile", "claude"]
        yield instance
        instance.login.may_answer.set()


def start(escrow, model, script):
    process = escrow.start("run", *model.flags, "--", "bash", "-c", f"{AGENT} echo; read; {script}")
    process.stdout.readline()
    return process


def actions(escrow):
    return [event["action"] for event in escrow.log(type="login")]


def test_the_file_has_placeholders_and_only_what_the_agent_needs(escrow, model):
    result = escrow.sh(AGENT + "cat $file; use", *model.flags)
    assert '"subscriptionType": "max"' in result.stdout and "host alone" not in result.stdout
    assert model.keys == [model.login.issued[0]["access_token"]] and "has no key" not in result.stderr
    model.login.assert_absent(result.stdout)


def test_a_refresh_that_expects_100_continue_gets_it(escrow, model):
    curl = "curl() { command curl --expect100-timeout 600 -H 'Expect: 100-continue' \"$@\"; }"
    escrow.sh(f"{AGENT} {curl}; renew", *model.flags)
    assert actions(escrow) == ["refresh", "saved"]


def test_a_refresh_is_saved_to_the_host_and_survives_a_discard(escrow, model):
    login = model.login
    result = escrow.sh(AGENT + "renew; use; rm $file", *model.flags, "--discard")
    assert login.is_saved() and login.file.stat().st_mode & 0o777 == 0o600
    assert os.listdir(login.file.parent) == [login.file.name]
    assert set(login.requests[0]) == {"grant_type", "refresh_token", "client_id"}
    assert model.keys == [login.issued[1]["access_token"]]
    assert json.loads(result.stdout.splitlines()[0])["scope"] == "user:inference user:profile"
    assert actions(escrow) == ["refresh", "saved"] and "saved to" in result.stderr
    login.assert_absent(result.stdout, escrow("log", "--json").stdout,
                        escrow.stored_bytes().decode("latin-1"))


def test_a_login_renewed_outside_is_used_and_not_renewed_again(escrow, model):
    process = start(escrow, model, "use; renew; use")
    model.login.log_in()
    model.login.assert_absent(process.communicate("\n")[0])
    assert model.keys == 2 * [model.login.issued[1]["access_token"]]
    assert model.login.requests == [] and actions(escrow) == ["reused"]


def test_runs_that_refresh_together_spend_one_token(escrow, model):
    processes = [start(escrow, model, "renew & renew; wait") for _ in range(3)]
    for process in processes:
        process.stdin.close()
    assert all(process.stdout.read().count("access_token") == 2 for process in processes)
    assert len(model.login.requests) == 1 and model.login.is_saved()


def test_a_refresh_is_finished_after_the_agent_has_gone(escrow, model):
    model.login.may_answer.clear()
    process = start(escrow, model, "renew & read")
    print(file=process.stdin, flush=True)
    assert model.login.asked.wait(60)
    children = f"/proc/{process.pid}/task/{process.pid}/children"
    process.stdin.close()
    wait_until(lambda: not open(children).read(), "the sandbox to end")
    model.login.may_answer.set()
    process.wait()
    assert model.login.is_saved()


def test_a_file_that_is_half_written_at_the_refresh_gets_its_tokens_later(escrow, model):
    login = model.login
    whole = login.file.read_text()
    login.may_answer.clear()
    process = start(escrow, model, "renew; use; cat $file.escrow*")
    print(file=process.stdin, flush=True)
    assert login.asked.wait(60)
    login.file.write_text(whole[:40])
    login.may_answer.set()
    output, errors = process.communicate()
    login.assert_absent(output, errors)
    assert model.keys == [login.issued[1]["access_token"]]
    assert login.file.read_text() == whole[:40] and "was left alone" in errors

    login.file.write_text(whole)
    escrow.sh("true", *model.flags)
    assert login.is_saved() and os.listdir(login.file.parent) == [login.file.name]


def test_a_resumed_session_sees_the_hosts_login_again(escrow, model):
    escrow.sh(AGENT + "echo {} > $file", *model.flags)
    model.login.log_in()
    escrow.sh(AGENT + "use", "-c")
    assert model.keys == [model.login.issued[1]["access_token"]]


def test_a_refused_refresh_leaves_the_file_alone(escrow, model):
    before = model.login.file.read_text()
    model.login.issued.append({"refresh_token": "revoked"})
    assert "log in again outside" in escrow.sh(AGENT + "renew", *model.flags).stdout
    assert model.login.file.read_text() == before and actions(escrow) == ["refresh", "failed"]


def test_no_token_is_spent_unless_the_new_one_can_be_saved(escrow, model):
    (model.login.file.parent / ".credentials.json.escrow").mkdir()
    assert "could not be renewed" in escrow.sh(AGENT + "renew", *model.flags).stdout
    assert model.login.requests == []


@pytest.mark.parametrize("body", ["grant_type=authorization_code&code=abc",
                                  "grant_type=refresh_token&refresh_token=a-strangers"])
def test_a_new_login_from_inside_is_refused(escrow, model, body):
    result = escrow.sh(f"curl -s https://platform.claude.com/v1/oauth/token -d '{body}'", *model.flags,
                       "--allow", "platform.claude.com")
    assert "log in outside" in result.stdout and model.login.requests == []


def test_codexs_hosts_are_allowed_only_with_a_login(escrow):
    check = ["rules", "check", "--profile", "codex", "POST",
             "https://chatgpt.com/backend-api/codex/responses"]
    assert escrow(*check).stdout.startswith("deny")
    LoginServer(escrow.home, "codex")
    assert escrow(*check).stdout.startswith("allow")


def test_the_logins_folder_may_be_a_symlink(escrow, model):
    escrow.host("cd; mkdir dotfiles; mv .claude dotfiles/claude; ln -s dotfiles/claude .claude")
    model.login.assert_absent(escrow.sh(AGENT + "cat $file; use", *model.flags).stdout)
    assert model.keys == [model.login.issued[0]["access_token"]]


def test_staging_the_logins_folder_earns_a_warning(escrow, model):
    result = escrow.sh("ls -A ~/.claude", *model.flags, "--stage", "~/.claude")
    assert result.stdout == "" and "while its folder is staged" in result.stderr
