"""Model servers that the user names, on localhost or elsewhere, and traffic that cannot be inspected."""
import json

import pytest

from support.model import Model

KEY = "made-up-key-0123456789abcdefghijklmnopqrstuvwxyz"
ASK = """ask() { curl -sS -H "Authorization: Bearer $TOKEN" -d '{"model": "m"}' "$@"; };"""


@pytest.fixture
def local():
    with Model(None, "", port=0) as instance:
        yield instance


def tokens(escrow):
    return [(event.get("input_tokens"), event.get("output_tokens"))
            for event in escrow.log(type="request", status=200)]


@pytest.mark.parametrize("named, dialled", [("localhost", "localhost"), ("localhost", "[::1]"),
                                            ("127.0.0.1", "localhost"), ("0.0.0.0", "0.0.0.0")])
def test_a_gateway_on_localhost_gets_the_key_and_is_inspected(escrow, local, named, dialled):
    result = escrow.sh(f"{ASK} ask http://{dialled}:{local.port}/v1/echo",
                       f"--gateway=http://{named}:{local.port}/v1/", f"--secret=TOKEN@localhost:{local.port}",
                       env={"TOKEN": KEY, "HTTP_PROXY": "http://127.0.0.1:9"})
    assert local.keys == [KEY] and result.stdout.startswith("Bearer ") and KEY not in result.stdout
    assert "warning" not in result.stderr
    assert escrow.log(type="request", secrets=["TOKEN"], port=local.port)[0]["program"].endswith("curl")


def test_rules_hold_on_a_gateway(escrow, local):
    result = escrow.sh(f"{ASK} for path in admin v1/secret v1/held; do ask {local.url}/$path; done",
                       f"--gateway={local.url}/v1", f"--deny=127.0.0.1:{local.port}/v1/secret",
                       f"--hold={local.url}/v1/held")
    assert "is not allowed" in result.stdout and "denied by the rule" in result.stdout
    assert local.bodies == []
    escrow("approve", escrow.log(type="approval")[0]["id"], code=None)
    assert local.bodies == ['{"model": "m"}']


@pytest.mark.parametrize("flags", [[], ["--forward={}"]])
def test_the_token_budget_holds_on_a_gateway(escrow, local, flags):
    result = escrow.sh(f"{ASK} ask {local.url}/v1/messages; ask {local.url}/v1/messages", "--max-tokens=1",
                       f"--gateway={local.url}", *(flag.format(local.port) for flag in flags))
    assert len(local.bodies) == 1 and "budget of 1 token is used up" in result.stdout
    assert "cannot be applied" not in result.stderr


def test_the_tokens_of_local_models_are_counted(escrow, local):
    body = json.dumps({"model": "m", "messages": ["x" * 370]})
    escrow.sh(f"for path in api/chat v1/chat/completions; do curl -d '{body}' {local.url}/$path; done",
              f"--gateway={local.url}")
    assert tokens(escrow) == [(26, 298), (len(body) // 4, 3)]  # the second is an estimate


def test_a_gateway_that_is_down_is_named(escrow):
    result = escrow.sh("curl -s http://localhost:4000", "--gateway=http://localhost:4000")
    assert "cannot connect to localhost" in result.stdout


def test_a_gateway_must_be_a_url(escrow):
    assert "a gateway is a URL" in escrow.sh("true", "--gateway=localhost:4000", code=None).stderr


@pytest.mark.parametrize("flags, expected", [
    ("--forward=4000 --max-tokens=9", "--max-tokens cannot be applied to --forward 4000"),
    ("--forward=4000 --max-upload=1M --sensitive=*.csv", "--max-upload, --sensitive cannot be applied"),
    ("--forward=4000 --deny=localhost/admin", "the rule 'localhost/admin' cannot be applied"),
    ("--forward=4000 --secret=TOKEN@localhost:4000", "--secret TOKEN cannot be applied"),
    ("--publish=4000 --max-upload=1M", "--max-upload cannot be applied to --publish 4000"),
    ("--tunnel=db.test:5432 --max-tokens=9", "--max-tokens cannot be applied to --tunnel db.test:5432"),
    ("--tunnel=api.test:443 --allow=api.test/v1/**", "the rule 'api.test/v1/**' cannot be applied"),
    ("--tunnel=api.test:22 --allow=api.test/v1/** --max-upload=1M", None),
    ("--forward=4000 --profile=aider", None)])
def test_what_cannot_be_applied_to_raw_traffic_is_said_before_the_start(escrow, flags, expected):
    before = escrow.sh("echo started >&2", *flags.split(), env={"TOKEN": KEY}).stderr.partition("started")[0]
    assert expected in before if expected else "cannot be applied" not in before
