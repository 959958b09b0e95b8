"""Policy files, their layers, and the verbs that write and explain them."""
import json

import pytest


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def in_force(escrow, key, *flags):
    return [(rule["value"], rule["source"]) for rule in json.loads(escrow("rules", "--json", *flags).stdout)
            if rule["key"] == key]


def check(escrow, *arguments):
    return json.loads(escrow("rules", "check", "--json", *arguments).stdout)


def test_lists_join_and_the_last_single_value_wins(escrow):
    layer = '[net]\nallow = ["{0}.test"]\n[limits]\ntime = "{1}m"\n'
    config = escrow.home / ".config/escrow"
    write(config / "profiles/mine.toml", layer.format("profile", 1))
    write(config / "config.toml", 'profiles = ["mine"]\n' + layer.format("user", 2))
    write(escrow.workspace / "escrow.toml", layer.format("project", 3))
    extra = write(escrow.directory / "extra.toml", layer.format("file", 4))
    escrow("trust")
    flags = ["--allow", "flag.test", "--policy", extra]
    assert [value for value, _ in in_force(escrow, "net.allow", *flags)] == \
        ["profile.test", "user.test", "project.test", "file.test", "flag.test"]
    assert in_force(escrow, "limits.time", *flags) == [("4m", f"{extra}, line 4")]
    assert in_force(escrow, "limits.time", *flags, "--max-time=5m") == [("5m", "--max-time")]


def test_a_projects_policy_counts_only_as_it_was_trusted(escrow):
    path = write(escrow.workspace / "escrow.toml", '[env]\npass = ["A=1"]\n')
    assert "escrow trust" in escrow.sh("echo $A", code=125).stderr
    assert "A=1" in escrow("trust").stdout
    assert escrow.sh("echo $A").stdout == "1\n"
    write(path, '[env]\npass = ["A=2"]\n')
    assert "has changed" in escrow.sh("echo $A", code=125).stderr
    escrow("trust")
    escrow("trust", "--revoke")
    escrow.sh("true", code=125)


def test_a_users_profile_is_picked_by_the_commands_name(escrow):
    write(escrow.home / ".config/escrow/profiles/printenv.toml", '[env]\npass = "A=1"\n')
    assert escrow("run", "--", "printenv", "A").stdout == "1\n"
    assert escrow.sh("echo $A").stdout == "\n"


def test_init_suggests_groups_and_overwrites_nothing(escrow):
    escrow.host("mkdir -p web node_modules/x; touch web/package-lock.json Cargo.lock node_modules/x/go.sum")
    escrow("init")
    escrow("trust")
    assert [value for value, _ in in_force(escrow, "net.allow")] == ["@crates", "@npm"]
    assert "exists already" in escrow("init", code=1).stderr


@pytest.mark.parametrize("size", ["4G", "4 GB", "4GiB", " 4g "])
def test_a_file_as_people_save_it(escrow, size):
    (escrow.home / "data").mkdir()
    text = (f'\ufeff[Net]\r\nALLOW = " https://API.Example.com/ "\r\n[files]\r\nread = "~/data "\r\n'
            f'[limits]\r\nmemory = "{size}"\r\nprocesses = 5_000\r\n')
    flags = ["--policy", write(escrow.directory / "p.toml", text)]
    assert check(escrow, *flags, "https://api.example.com/x")["decision"] == "allow"
    assert check(escrow, *flags, "~/data")["class"] == "read"


@pytest.mark.parametrize("text, line, words",
                         [('[net]\n\nalow = ["a.test"]\n', 3, "did you mean net.allow"),
                          ('[nett]\n', 1, "did you mean net"),
                          ('[files]\nallow = ["a.test"]\n', 2, "did you mean net.allow"),
                          ('[net]\nallow = [\n"a..b"]\n', 3, "a..b"),
                          ('[net]\nallow = ["@nmp"]\n', 2, "did you mean @npm"),
                          ('[limits]\nmemory = "lots"\n', 2, "4G"),
                          ('profiles = ["claud"]\n', 1, "did you mean claude"),
                          ('[net]\nallow = [a.test]\n', 2, "")])
def test_a_mistake_is_named_with_its_file_and_line(escrow, text, line, words):
    path = write(escrow.workspace / "escrow.toml", text)
    for result in escrow("trust", code=2), escrow.sh("true", "--policy", path, "--workspace", "..", code=125):
        assert f"{path}, line {line}" in result.stderr and words in result.stderr


def test_check_says_what_would_happen_and_why(escrow):
    flags = ["--allow", "*.example.com", "--deny", "DELETE api.example.com", "--hide", "*.pem"]
    assert check(escrow, *flags, "api.example.com/x")["rule"] == "*.example.com"
    assert check(escrow, *flags, "DELETE", "https://api.example.com/x")["source"] == "--deny"
    assert "--allow other.test" in escrow("rules", "check", "https://other.test").stdout
    escrow.host("mkdir ~/.ssh; touch ~/.ssh/key")
    classes = [
        check(escrow, *flags, path)["class"]
        for path in ["./a.c", "./a.pem", "/usr/bin", "~/.ssh/key", "~/new"]]
    assert classes == ["stage", "hide", "read", "hide", "scratch"]


def test_check_knows_sensitive_files_and_forwarded_ports(escrow):
    escrow.host("mkdir data; touch data/all.csv notes")
    answers = [check(escrow, "--sensitive=data/", path) for path in ["data/all.csv", "data", "notes"]]
    assert [answer["sensitive"] for answer in answers] == [True, True, False]
    assert check(escrow, "--forward=5432", "localhost:5432")["decision"] == "allow"
    assert "--forward 5433" in escrow("rules", "check", "--forward=5432", "localhost:5433").stdout


def test_a_pattern_holds_from_where_it_was_written(escrow):
    escrow.host("git init -q; mkdir -p 's[u]b/priv'; cd s*; echo x > priv/k; touch priv/other;"
                "echo 'files.hide = \"priv/k\"' > pol.toml")
    here = escrow.workspace / "s[u]b"
    for flags in ["--hide", "./priv/k"], ["--hide", "priv/k"], ["--policy", "pol.toml"]:
        result = escrow.sh("ls priv", "-q", *flags, cwd=here)
        assert (result.stdout, result.stderr) == ("other\n", "")
        assert escrow.sh("ls s*/priv", "-c").stdout == "other\n"


def test_a_hide_that_matches_nothing_earns_a_warning(escrow):
    escrow.host("mkdir -p deep/secrets")
    warnings = escrow.sh("true", "--hide=secrets/", "--hide=secrest/", "--hide=a/b", "--hide=*.x", "-q")
    assert [text.split()[0] for text in warnings.stderr.split("--hide ")[1:]] == ["secrest/", "a/b"]


def test_a_forgotten_unit_is_refused(escrow):
    for flag in "--max-memory", "--max-disk":
        assert "512 bytes" in escrow.sh("true", flag, "512", code=125).stderr
    escrow.sh("true", "--max-memory", "8M")
    assert "30d" in escrow("prune", "--older-than", "30", code=2).stderr
