from support.escrow import BINARY, ROOT


def test_the_demo_shows_what_it_promises(escrow):
    # Told that it is isolated already, it does not build: the checkout may be another user's.
    output = escrow.host(f"{ROOT}/scripts/demo", env={"ESCROW_ISOLATED": "1", "ESCROW_BINARY": BINARY}).stdout
    for shown in ["the tax rate is 0.21", "2 files changed", "1 deleted", "+TAX_RATE = 0.21",
                  "--allow telemetry.example.test", "DENIED  POST telemetry.example.test/upload",
                  "committed"]:
        assert shown in output
    assert "made-up-for-this-demo" not in output and "not a real key" not in output
