"""Git inside has the person's configuration. Most tests compare it with the real git outside."""
import pytest

TOKEN = "made0up1token2for3these4tests"
COMMIT = "git commit -q --allow-empty -m x"
AUTHOR = f"{COMMIT}; git log -1 --format=%ae"


@pytest.fixture
def project(escrow):
    escrow.host(f"git init -q; {COMMIT}; mkdir -p ~/.config/git ~/dotfiles")
    return escrow


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)


def both(escrow, script, *flags, **options):
    """What the script prints, which must be the same inside and outside."""
    inside = escrow.sh(f"set -e; {script}", "--discard", *flags, **options).stdout
    assert inside == escrow.host(f"set -e; {script}", **options).stdout
    return inside


def test_every_setting_arrives_in_its_order_and_scope(project):
    (project.home / "system").write_text("[a]\nlist = system\n")
    (project.home / ".config/git/config").write_text(
        "[a]\nlist = xdg\n[include]\npath = ../../dotfiles/more\n")
    (project.home / "dotfiles/more").write_bytes(
        b'\xef\xbb\xbf[A]\r\n\tList = two   words ; note\r\n\tswitch\r\n\tempty =\r\n'
        b'[a "Sub.\\"x\\\\"] text = " a\\t\\"b\\" # \\\\"\\\n c\\n\n[a.Old]\nname=1')
    append(project.home / ".gitconfig", "[a]\nlist = global\n[include]\npath = missing\n")
    env = {"GIT_CONFIG_SYSTEM": str(project.home / "system"), "GIT_CONFIG_COUNT": "2",
           "GIT_CONFIG_KEY_0": "a.list", "GIT_CONFIG_VALUE_0": "variable", "GIT_CONFIG_KEY_1": "include.path",
           "GIT_CONFIG_VALUE_1": "~/system", "GIT_CONFIG_PARAMETERS": "'a.list'='it'\\''s' 'a.list=old'"}
    assert both(project, r"git config --show-scope --get-regexp '^a\.'", env=env).count("a.list") == 8


@pytest.mark.parametrize("env, flags", [
    ({"GIT_CONFIG_GLOBAL": "~/dotfiles/git/config"}, []), ({"XDG_CONFIG_HOME": "~/dotfiles"}, []),
    ({"GIT_CONFIG_GLOBAL": ""}, []), ({"GIT_CONFIG_SYSTEM": "~/system", "GIT_CONFIG_NOSYSTEM": "1"}, []),
    ({}, ["--read", "../.config"]),
    ({"GIT_CONFIG_GLOBAL": "~/system", "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.list",
      "GIT_CONFIG_VALUE_0": "variable"}, ["--env", "GIT_*"])])
def test_git_reads_the_files_that_it_would_outside_once(project, env, flags):
    project.host("""cd; mkdir dotfiles/git
        for file in .gitconfig .config/git/config dotfiles/git/config system
        do git config -f $file a.list $file; done; cd project; git config a.list local""")
    env = {name: value.replace("~", str(project.home)) for name, value in env.items()}
    assert "local" in both(project, "git config --get-all a.list", *flags, env=env)


@pytest.mark.parametrize("condition, change", [
    ("hasconfig:remote.*.url:https://corp.test/**", "git remote add origin https://corp.test/shop"),
    ("onbranch:work/", "git switch -qc work/a"), ("gitdir:~/project/inner/", "git init -q inner; cd inner"),
    ("gitdir/i:INNER/", "git clone -q . inner; cd inner"),
    ("gitdir:./project/inner/", "git init -q inner; cd inner")])
def test_a_conditional_include_follows_what_the_command_does(project, condition, change):
    (project.home / "dotfiles/work").write_text("[include]\npath = address\n")
    (project.home / "dotfiles/address").write_text("[user]\nemail = me@corp.test\n")
    append(project.home / ".gitconfig", f'[includeIf "{condition}"]\npath = dotfiles/work\n')
    assert both(project, f"{AUTHOR}; {change}; {AUTHOR}") == "tester@example.test\nme@corp.test\n"


def test_a_condition_holds_through_the_symlink_that_the_shell_took(project):
    project.host("ln -s project ~/link; git config -f ~/work user.email me@corp.test")
    append(project.home / ".gitconfig", '[includeIf "gitdir:~/link/"]\npath = work\n')
    link = project.home / "link"
    assert both(project, AUTHOR, cwd=link, env={"PWD": str(link)}) == "me@corp.test\n"


def test_an_address_in_the_environment_signs_the_commits(project):
    assert both(project, AUTHOR, env={"GIT_AUTHOR_EMAIL": "me@corp.test"}) == "me@corp.test\n"


def test_aliases_hooks_and_templates_work(project):
    project.host(r"""cd; mkdir -p hooks template/info; echo '*.log' > template/info/exclude
        printf '#!/bin/sh\necho hooked >> "$1"' > dotfiles/hook; chmod +x dotfiles/hook
        ln -s ../dotfiles/hook hooks/commit-msg; echo from-template > dotfiles/message
        git config --global core.hooksPath '~/hooks'; git config --global init.templateDir ~/template
        git config --global commit.template '~/dotfiles/message'
        git config --global alias.token '!f() { git log -1 --format="%B"; }; f'""")
    script = """git init -q new; cd new; touch a.log; git status -s
        GIT_EDITOR='sed -i 1s/$/!/' git commit -q --allow-empty; git token | grep -v '^$'"""
    assert both(project, script) == "from-template!\nhooked\n"


def test_git_lfs_pushes_through_a_global_hooks_folder(project):
    project.host("git config --global core.hooksPath ~/hooks; git lfs install")
    script = """git lfs track '*.bin' >&2; seq 999 > a.bin; git add -A; git commit -qm a
        git init -q --bare far; git push -q file://$PWD/far main >&2; find far/lfs/objects -type f | wc -l"""
    assert both(project, script) == "1\n"


def test_credentials_are_masked_wherever_they_stand(project):
    (project.home / "dotfiles/private").write_text(f"""[github]\ntoken = {TOKEN}\nuser = me
        [url "https://me:{TOKEN}@git.test/"]\ninsteadOf = corp:\n[sendemail]\nsmtpPass = {TOKEN}
        [http "https://git.test"]\nextraHeader = Authorization: Bearer {TOKEN}\n# token = {TOKEN}
        [alias]\nping = !curl -H 'Private-Token: {TOKEN}' git.test\n[odd]\nword = {TOKEN[::-1]}\n""")
    append(project.home / ".gitconfig", "[include]\npath = dotfiles/private\n")
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "BOUND": TOKEN[::-1],
           "GIT_CONFIG_VALUE_0": f"Authorization: token {TOKEN}"}
    script = """git config -l; env; cat ~/.gitconfig /etc/escrow/git-config-*
        git ls-remote --get-url corp:shop; git config --global a.b c"""
    shown = project.sh(script, "--secret", "BOUND@api.test", env=env).stdout
    assert "github.user=me" in shown and "@git.test/shop" in shown and "odd.word=" in shown
    for text in shown, project.stored_bytes().decode("latin-1"):
        assert TOKEN not in text and TOKEN[::-1] not in text


def test_only_what_cannot_work_inside_is_dropped(project):
    dropped = {"credential.helper": "store", "credential.https://a.test.helper": "store", "core.askPass": "x",
               "http.proxy": "a.test:1", "http.https://a.test.sslCAInfo": "/x", "core.fsmonitor": "true",
               "url.git@a.test:.insteadOf": "https://a.test/", "push.gpgSign": "true",
               "commit.gpgSign": "true"}
    kept = {"credential.username": "me", "url.https://a.test/.insteadOf": "git@a.test:",
            "rerere.enabled": "1", "user.signingKey": "0123456789ABCDEF", "http.postBuffer": "1m"}
    project.host(";".join(f"git config --global {key} {value}" for key, value in {**dropped, **kept}.items()))
    shown = project.sh(f"set -e; git config --global -l; {COMMIT}").stdout.lower().splitlines()
    assert not {f"{key}={value}".lower() for key, value in dropped.items()} & set(shown)
    assert {f"{key}={value}".lower() for key, value in kept.items()} <= set(shown)


@pytest.mark.parametrize("text, said", [
    ("[a]\nb = \"open\n", "bad config line"), ("[include]\npath = .gitconfig\n", "maximum include depth")])
def test_a_broken_file_stops_git_as_it_does_outside(project, text, said):
    append(project.home / ".gitconfig", text)
    assert said in project.host("git status", code=128).stderr
    assert said in project.sh("git status", code=128).stderr


def test_a_repositorys_own_settings_uncover_nothing(project):
    project.host("""mkdir -p ~/private/objects; git config -f ~/private/config a.b private
        git config include.path ~/private/config; git config core.hooksPath ~/private
        printf '%s\\n' ~/private ~/private/objects > .git/objects/info/alternates""")
    project.sh("! test -e ~/private && ! git config a.b")


def test_a_clone_that_borrows_objects_works(project):
    project.host("echo a > a; git add a; git commit -qm a; git gc -q; cd;"
                 "git clone -q --shared project middle; git clone -q --shared middle clone")
    clone = project.home / "clone"
    run = project.sh("set -e; ! test -e ../project/a; echo b >> a; git commit -qam b; git log --format=%s;"
                     "test ! -e ../project/.git/config", cwd=clone)
    assert run.stdout == "b\na\nx\n" and "1 commit on main" in run.stderr
    project("commit", cwd=clone)
    assert project.host("git fsck >&2 && git status -s && git show :a", cwd=clone).stdout == "a\nb\n"
