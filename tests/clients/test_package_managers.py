"""Real package managers, set up for a private registry as their manuals say.

Each project is installed outside with the package `one`. Then `two` is added inside, with no flag but
--allow, and after the commit both are used outside.
"""
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from support.escrow import ROOT
from support.mounts import with_mount
from support.registry import HOST, TOKEN, URL, Registry, npm_files

CLIENTS = ROOT / "build/clients"
MODULES = CLIENTS / "node_modules"
NPMRC = f"registry={URL}/npm/\n//{HOST}/npm/:_authToken={TOKEN}\nupdate-notifier=false\nfetch-retries=0\n"
YARNRC = f"npmRegistryServer: {URL}/npm\nnpmAlwaysAuth: true\nnpmAuthToken: {TOKEN}\nenableTelemetry: false\n"
USE_NODE = """node -p 'require("one") + " " + require("two")'"""


class Machine:
    """A person's machine, on which packages.test resolves and its authority is trusted."""

    def __init__(self, escrow, web):
        self.escrow, self.web, self.registry = escrow, web, Registry(web)
        self.home = escrow.home
        node = Path(shutil.which("node")).parent
        escrow.env["PATH"] = f"{self.home}/.local/bin:{CLIENTS}/conda/bin:{node}:{escrow.env['PATH']}"
        (escrow.directory / "hosts").write_text(f"127.0.0.1 localhost {HOST}\n")
        escrow.host("git init -q")

    def write(self, name, text):
        path = self.home / name[2:] if name.startswith("~/") else self.escrow.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def link(self, name, target):
        (self.home / ".local/bin").mkdir(parents=True, exist_ok=True)
        (self.home / ".local/bin" / name).symlink_to(target)

    def outside(self, script, code=0):
        roots = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO"),
                              str(self.web.authority.pem))
        return with_mount(self.escrow, f"--bind {self.escrow.directory}/hosts /etc/hosts",
                          "set -e\n" + script, env=roots, code=code).stdout

    def inside(self, script):
        """Runs and commits. The tool must ask no other registry, and the token must stay outside."""
        result = self.escrow.sh("set -e\n" + script, *self.web.flags, f"--allow={HOST}", "-s", "work")
        assert not self.escrow.log("-s", "work", "--denied", type="request")
        assert TOKEN not in result.stdout + result.stderr and TOKEN.encode() not in self.escrow.stored_bytes()
        self.changes = self.escrow.changes("-s", "work")
        self.escrow("commit", "-s", "work", "--accept-risky")
        return result


@pytest.fixture
def machine(escrow, web):
    return Machine(escrow, web)


@pytest.mark.parametrize("program", ["pnpm10/bin/pnpm.cjs", "pnpm12/pnpm"])
@pytest.mark.parametrize("installed", [True, False])
def test_pnpm(machine, program, installed):
    machine.link("pnpm", MODULES / program)
    machine.write("~/.npmrc", f"{NPMRC}cafile={machine.web.authority.pem}\n")
    machine.write("package.json", "{}")
    if installed:
        machine.outside("pnpm add one")
    else:
        machine.escrow.env["XDG_DATA_HOME"] = str(machine.escrow.directory / "data")
    assert machine.inside("pnpm add two; pnpm store path").stdout.split()[-1] == \
        machine.outside("pnpm store path").strip()
    assert not [path for path in machine.changes if ".pnpm-store" in path]
    assert machine.outside(f"pnpm add one >&2; {USE_NODE}") == "one two\n"


def test_yarn_with_its_global_cache_under_corepack(machine):
    yarn = MODULES / "@yarnpkg/cli-dist"
    version = json.loads((yarn / "package.json").read_text())["version"]
    machine.registry.files.update(npm_files("@yarnpkg/cli-dist", version, {
        f"package/{name}": (yarn / name).read_bytes() for name in ("package.json", "bin/yarn.js")}))
    files = machine.registry.files
    files[f"/npm/@yarnpkg/cli-dist/{version}"] = json.dumps(
        json.loads(files["/npm/@yarnpkg/cli-dist"])["versions"][version])
    machine.link("yarn", MODULES / "corepack/dist/yarn.js")
    machine.escrow.env.update(COREPACK_NPM_REGISTRY=f"{URL}/npm", COREPACK_NPM_TOKEN=TOKEN,
                              COREPACK_INTEGRITY_KEYS="0", COREPACK_ENABLE_DOWNLOAD_PROMPT="0")
    machine.write("~/.yarnrc.yml", YARNRC)
    machine.write("package.json", json.dumps({"packageManager": f"yarn@{version}"}))
    machine.outside("yarn add one")
    machine.registry.site.requests.clear()
    result = machine.inside(f"yarn add two >&2; yarn {USE_NODE}")
    assert result.stdout == "one two\n"
    assert not [each for each in machine.registry.site.requests if "two" not in each.path]
    assert "`yarn install`" in result.stderr
    assert machine.outside(f"yarn install >&2; yarn {USE_NODE}") == "one two\n"


@pytest.mark.parametrize("password", ["variable", "netrc"])
def test_uv(machine, password):
    machine.write("~/.config/uv/uv.toml", f'[[index]]\nname = "corp"\nurl = "{URL}/pypi/"\ndefault = true\n')
    if password == "netrc":
        machine.write("~/.netrc", f"machine {HOST} login me password {TOKEN}\n")
    else:
        machine.escrow.env.update(UV_INDEX_CORP_USERNAME="me", UV_INDEX_CORP_PASSWORD=TOKEN)
    machine.write("pyproject.toml", '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n')
    machine.outside("uv add one")
    machine.inside("uv add two")
    use = "python -c 'import one, two; print(one.name, two.name)'"
    assert machine.outside(f".venv/bin/{use}; uv run --locked {use}") == "one two\n" * 2


def test_go(machine):
    machine.write("~/.netrc", f"machine {HOST}\nlogin me\npassword {TOKEN}\n")
    machine.write("main.go", 'package main\nimport "corp.test/one"\nfunc main() { println(one.Name) }\n')
    machine.outside(f"go env -w GOPROXY={URL}/go GONOSUMDB=corp.test GOMODCACHE=$HOME/modules\n"
                    "go env -w GOFLAGS=-modcacherw; go mod init app; go get corp.test/one; go build")
    machine.registry.site.requests.clear()
    machine.inside("""sed -i 's|^import.*|&; import "corp.test/two"|; s|one.Name|&, two.Name|' main.go
                      go get corp.test/two; go build""")
    assert not [each for each in machine.registry.site.requests if "/one/" in each.path]
    assert machine.outside("./app 2>&1; go build; ./app 2>&1") == "one two\n" * 2


def test_cargo_with_its_home_moved(machine):
    machine.escrow.env["CARGO_HOME"] = str(machine.home / "tools/cargo")
    machine.write("~/tools/cargo/config.toml", f"""
        [registries.corp]
        index = "sparse+{URL}/cargo/"
        credential-provider = "cargo:token"
        """)
    machine.write("~/tools/cargo/credentials.toml", f'[registries.corp]\ntoken = "{TOKEN}"\n')
    machine.outside("cargo init --name app; cargo add one --registry corp; cargo build")
    machine.inside("""echo 'fn main() { println!("{} {}", one::NAME, two::NAME) }' > src/main.rs
                      cargo add two --registry corp; cargo build""")
    assert machine.outside("target/debug/app; cargo run --locked") == "one two\n" * 2


def test_maven_on_a_jdk_with_its_own_roots_and_a_company_proxy(machine):
    system = Path(shutil.which("java")).resolve().parents[1]
    jdk = machine.home / ".sdkman/candidates/java/17"
    # Java takes the home from the account, and not from HOME.
    machine.escrow.env.update(JAVA_HOME=str(jdk.with_name("current")),
                              MAVEN_OPTS=f"-Duser.home={machine.home}")
    machine.outside(f"""mkdir -p {jdk.parent}; cp -rs {system} {jdk}; ln -s 17 $JAVA_HOME; cd {jdk}
        for file in bin/java lib/libjli.so lib/server/libjvm.so; do
          cp --remove-destination {system}/$file $file
        done
        rm lib/security/cacerts
        keytool -importcert -noprompt -file $SSL_CERT_FILE -keystore lib/security/cacerts -storetype JKS \\
          -storepass changeit""")
    machine.write("~/.m2/settings.xml", f"""<settings>
          <localRepository>${{user.home}}/jars</localRepository>
          <proxies><proxy>
            <host>proxy.test</host><protocol>https</protocol><nonProxyHosts>{HOST}</nonProxyHosts>
          </proxy></proxies>
          <servers><server><id>corp</id><username>me</username><password>{TOKEN}</password></server></servers>
          <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>{URL}/maven</url></mirror></mirrors>
        </settings>""")
    machine.write("pom.xml", """<project><modelVersion>4.0.0</modelVersion>
        <groupId>corp</groupId><artifactId>app</artifactId><version>1</version><build><extensions>
        <extension><groupId>corp</groupId><artifactId>one</artifactId><version>1.0.0</version></extension>
        </extensions></build></project>""")
    machine.outside("mvn -B -q validate")
    log = machine.inside("sed -i '/>one</{p;s/>one</>two</}' pom.xml\n"
                         "mvn -B validate; cat ~/.m2/*.xml").stdout
    assert "two-1.0.0.jar" in log and "one-1.0.0.jar" not in log and "proxy.test" not in log
    machine.outside("mvn -B -q validate; test -e ~/jars/corp/two/1.0.0/two-1.0.0.jar")


def test_bundler(machine):
    machine.escrow.env["GEM_HOME"] = str(machine.home / ".gem/ruby")
    machine.write("Gemfile", f'source "{URL}/gems"\ngem "one"\n')
    machine.outside(f"bundle config set --global {HOST} me:{TOKEN}; bundle install")
    assert "`bundle install`" in machine.inside("bundle add two; cat ~/.bundle/config").stderr
    assert machine.outside("bundle install >&2; bundle exec ruby -r one -r two -e ''") == "one\ntwo\n"


def test_git_lfs(machine):
    objects = {hashlib.sha256(f"{name}\n".encode()).hexdigest(): f"{name}\n" for name in ("one", "two")}
    machine.registry.files.update({f"/lfs/{oid}": text for oid, text in objects.items()})
    site = machine.web.https(port=8443, hosts=[HOST])

    @site.at("/objects/batch")
    async def batch(request):
        wanted = json.loads(await request.read())["objects"]
        for each in wanted:
            each["actions"] = {"download": {"href": f"{URL}/lfs/{each['oid']}",
                                            "header": {"Authorization": "Bearer for-one-download"}}}
        await request.reply(json.dumps({"objects": wanted}),
                            headers={"content-type": "application/vnd.git-lfs+json"})

    machine.registry.token = "for-one-download"
    machine.outside(f"""git lfs install; git lfs track '*.bin'; git config lfs.url {URL}:8443
        for name in one two; do echo $name > $name.bin; done; git add .; git commit -m large
        rm -r .git/lfs/objects *.bin; GIT_LFS_SKIP_SMUDGE=1 git checkout .; git lfs pull -I one.bin""")
    result = machine.escrow.sh(
        "git lfs pull && echo three > three.bin && git add . && git commit -qm more && cat one.bin two.bin",
        *machine.web.flags, f"--allow={HOST}", f"--allow={HOST}:8443", "--commit")
    assert result.stdout == "one\ntwo\n"
    assert machine.outside("git lfs fsck >&2; rm *.bin; git checkout -q .; cat *.bin") == "one\nthree\ntwo\n"


def test_mise_runs_the_persons_versions(machine):
    for version in ("21.0.0", "22.0.0"):
        node = f"~/.local/share/mise/installs/node/{version}/bin/node"
        machine.write(node, f"#!/bin/sh\necho {version} $GREETING\n")
        machine.outside(f"chmod +x {node}")
    machine.escrow.env.update(PATH=f"{machine.home}/.local/share/mise/shims:{machine.escrow.env['PATH']}",
                              MISE_OFFLINE="1")
    machine.write("~/.config/mise/config.toml", '[tools]\nnode = "22.0.0"\n')
    machine.write("mise.toml", '[env]\nGREETING = "hello"\n')
    machine.write("old/.tool-versions", "node 21.0.0\n")
    script = "node; cd old; node"
    assert machine.outside(f"mise trust; mise reshim; {script}") == "22.0.0 hello\n21.0.0 hello\n"
    assert machine.escrow.sh(script).stdout == "22.0.0 hello\n21.0.0 hello\n"
