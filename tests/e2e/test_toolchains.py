"""Real builds inside, and what is left of them after a commit."""
import json
import shutil
import tempfile
from pathlib import Path

import pytest


def test_npm_install_with_a_build(escrow):
    escrow.env["PATH"] += f":{Path(shutil.which('node')).parent}"
    package = escrow.directory / "adder"
    package.mkdir()
    (package / "package.json").write_text(json.dumps(
        {"name": "adder", "version": "1.0.0", "bin": "run.js", "scripts": {"build": "cc -o add add.c"}}))
    (package / "add.c").write_text('#include <stdio.h>\nint main(void) { printf("%d\\n", 40 + 2); }\n')
    (package / "run.js").write_text(
        "#!/usr/bin/env node\n"
        "process.stdout.write(require('child_process').execFileSync(__dirname + '/add'))\n")
    escrow.host(f"npm pack --offline {package}; echo {{}} > package.json; rm -r ~/.npm")
    result = escrow.sh(
        "npm install --offline --no-audit ./adder-1.0.0.tgz && (cd node_modules/adder && npm run build)"
        " && npx --offline adder", "--commit")
    assert result.stdout.endswith("42\n")
    assert escrow.host("node_modules/.bin/adder").stdout == "42\n"
    assert not (escrow.home / ".npm").exists()


def test_a_python_virtual_environment(escrow):
    escrow.sh("/usr/bin/python3 -m venv .venv && .venv/bin/pip --version", "--commit")
    assert str(escrow.workspace) in escrow.host(".venv/bin/pip --version").stdout


def test_a_cmake_build_needs_no_second_build_on_the_host(escrow):
    (escrow.workspace / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nadd_executable(a a.c)\n")
    (escrow.workspace / "a.c").write_text("int main(void) { return 42; }\n")
    escrow.sh("cmake -B build && cmake --build build && build/a", code=42)
    escrow("commit")
    assert "Building" not in escrow.host("cmake --build build").stdout


def test_a_toolchain_in_the_home_reads_its_cache_and_writes_to_scratch(escrow):
    escrow.host("mkdir -p ~/.cargo/bin ~/.cargo/registry; echo cached > ~/.cargo/registry/old;"
                "echo token > ~/.cargo/credentials.toml; cp /bin/sh ~/.cargo/bin/cargo")
    result = escrow("run", "--commit", "--", "cargo", "-c",
                    "cd ~/.cargo; touch registry/new lock; cat registry/old; ls",
                    env={"PATH": f"{escrow.home}/.cargo/bin:{escrow.env['PATH']}"})
    assert result.stdout.split() == ["cached", "bin", "lock", "registry"]
    assert not (escrow.home / ".cargo/registry/new").exists()


@pytest.fixture(params=["home", "tmp", "elsewhere"])
def place(request, escrow):
    """An empty folder for a variable to name."""
    if request.param == "elsewhere":
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            yield Path(folder)
    else:
        folder = (escrow.home if request.param == "home" else escrow.directory) / "moved [1]"
        folder.mkdir()
        yield folder


def test_a_variable_that_moves_a_folder_is_followed(escrow, place):
    escrow.env["CARGO_HOME"] = str(place)
    escrow.host("""cd "$CARGO_HOME"; mkdir registry; echo cached > registry/old; touch credentials.toml notes
                   echo 'token = "madeupvalue123456"' > config.toml""")
    result = escrow.sh('cd "$CARGO_HOME" && touch registry/new lock && cat registry/old config.toml && ls',
                       "--commit")
    assert result.stdout.startswith("cached\ntoken = ") and "madeupvalue123456" not in result.stdout
    assert "notes" not in result.stdout
    assert not (place / "registry/new").exists() and not (place / "lock").exists()
    escrow.sh('test -e "$CARGO_HOME/notes" -a ! -e "$CARGO_HOME/credentials.toml"', "--read", place)


def test_a_moved_folder_need_not_exist(escrow, place):
    escrow.sh('mkdir -p "$XDG_CACHE_HOME/tool"', "--commit", f"--env=XDG_CACHE_HOME={place}/a/b")
    assert not (place / "a").exists()


def test_a_profile_moves_its_generated_and_kept_files(escrow, place):
    profiles = escrow.home / ".config/escrow/profiles"
    profiles.mkdir(parents=True)
    (profiles / "bash.toml").write_text("""
        files.keep = ["~/.agent/history"]
        files.generate."~/.agent.json" = "made\\n"
        files.moved = {"~/.agent" = "$AGENT_HOME", "~/.agent.json" = "$AGENT_HOME/.agent.json"}""")
    escrow.env["AGENT_HOME"] = str(place)
    escrow.sh('echo said > "$AGENT_HOME/history"', "--commit")
    assert escrow.sh('cd "$AGENT_HOME"; cat .agent.json history').stdout == "made\nsaid\n"
    assert not list(place.iterdir())


def test_a_move_shows_neither_the_home_nor_what_a_link_in_the_workspace_names(escrow):
    escrow.host("mkdir ~/papers .cargo; touch ~/papers/will; ln -s ~/papers .cargo/registry")
    escrow.sh("test ! -e ~/papers/will",
              env={"RUSTUP_HOME": str(escrow.home), "CARGO_HOME": str(escrow.workspace / ".cargo")})
