"""What tools find of the person's set-up: settings, registries' credentials, caches and programs."""
import base64
import ssl
from urllib.parse import quote

import pytest

from support.registry import HOST, TOKEN, URL, Registry

AWKWARD = "p@ss/w0rd&<made-up>"


def b64(text):
    return base64.b64encode(text.encode()).decode()


def write(escrow, files):
    for name, text in files.items():
        if name.startswith("$"):
            escrow.env[name[1:]] = text
            continue
        path = escrow.home / name[2:] if name.startswith("~/") else escrow.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture
def registry(web):
    return Registry(web)


def status_with(escrow, web, option, *flags, host=HOST):
    """The registry's answer to curl with `option`."""
    result = escrow.sh(f"curl -so /dev/null -w '%{{http_code}}' {option} https://{host}/npm/one",
                       *web.flags, *flags)
    return int(result.stdout)


def bearer(command):
    return f'-H "Authorization: Bearer $({command})"'


def after(start, file, end='" \\r<'):
    return f"grep -oP '{start}\\K[^{end}]+' {file}"


NPM_TOKEN = bearer(after("_authToken ?= ?", "~/.npmrc"))
NPMRC = {"~/.npmrc": f"//{HOST}/npm/:_authToken={TOKEN}\n"}
SETUPS = {
    "npm": (NPMRC, NPM_TOKEN),
    "npm, BOM and CRLF": ({"~/.npmrc": f"\ufeff//{HOST.upper()}/:_authToken = {TOKEN} \r\n"}, NPM_TOKEN),
    "npm, by a variable": ({"~/.npmrc": f"//{HOST}/:_authToken=${{CORP}}\n", "$CORP": TOKEN},
                           bearer("echo $CORP")),
    "npm, in the project": ({".npmrc": NPMRC["~/.npmrc"]}, bearer(after("Token=", ".npmrc"))),
    "npm, in a variable": ({f"$npm_config_//{HOST}/:_authToken": TOKEN},
                           bearer(after("_authToken=", "-z /proc/$$/environ") + " | tr -d '\\0'")),
    "npm's _auth": ({"~/.npmrc": f"registry={URL}\n_auth={b64('me:' + TOKEN)}\n"},
                    f'-u "$({after("_auth=", "~/.npmrc")} | base64 -d)"'),
    "npm's _password": ({"~/.npmrc": f'//{HOST}/:_password="{b64(TOKEN)}"\n'},
                        f'''-u "me:$({after('_password="', "~/.npmrc")} | base64 -d)"'''),
    "Yarn's scope": ({"~/.yarnrc.yml": f"""npmRegistryServer: https://other.test\nnpmScopes:\n  corp:
    npmAuthToken: "{TOKEN}"\n    npmRegistryServer: "{URL}"\n"""},
                     bearer(after('Token: "', "~/.yarnrc.yml"))),
    "Yarn's registries": ({"~/.yarnrc.yml": f"npmRegistries:\n  //{HOST}:\n    npmAuthToken: {TOKEN}\n"},
                          bearer(after("Token: ", "~/.yarnrc.yml"))),
    "Bun": ({"~/.bunfig.toml": f'[install.scopes]\ncorp = {{ token = "{TOKEN}", url = "{URL}" }}\n'},
            bearer(after('token = "', "~/.bunfig.toml"))),
    "pip": ({"~/.pip/pip.conf": f"[global]\nextra-index-url =\n  https://me:{TOKEN}@{HOST}/simple\n"},
            f'-u "$({after("//", "~/.pip/pip.conf", "@")})"'),
    "pip's variable": ({"$PIP_INDEX_URL": f"https://me:{TOKEN}@{HOST}/simple"},
                       f'-u "$(echo $PIP_INDEX_URL | {after("//", "", "@")})"'),
    "Poetry": ({"~/.config/pypoetry/config.toml": f'[repositories.corp]\nurl = "{URL}"\n',
                "~/.config/pypoetry/auth.toml": f'[http-basic.corp]\npassword = "{TOKEN}"\n'},
               bearer(after('password = "', "~/.config/pypoetry/auth.toml"))),
    "cargo's variables": ({"$CARGO_REGISTRIES_MY_CORP_INDEX": f"sparse+{URL}/",
                           "$CARGO_REGISTRIES_MY_CORP_TOKEN": TOKEN},
                          bearer("echo $CARGO_REGISTRIES_MY_CORP_TOKEN")),
    "Gradle": ({"~/.gradle/init.d/corp.gradle": f"""repositories {{ maven {{ url '{URL}' // ours
                credentials {{ username 'me'; password "{TOKEN}" }} }} }}"""},
               bearer(after('password "', "~/.gradle/init.d/*"))),
    "NuGet, above the project": ({"~/NuGet.Config": f"""<configuration><packageSources>
        <add key="Our Feed" value="{URL}/index.json" /></packageSources><packageSourceCredentials>
        <Our_x0020_Feed><add key="ClearTextPassword" value="{TOKEN}" /></Our_x0020_Feed>
        </packageSourceCredentials></configuration>"""},
                                 bearer(after('Password" value="', "../NuGet.Config"))),
    "netrc": ({"$GOPROXY": f"{URL},direct", "~/.netrc": f"machine {HOST} login me password {TOKEN}"}, "-n"),
}


@pytest.mark.parametrize("name", SETUPS)
def test_a_registrys_credential_goes_to_its_host_alone(escrow, web, registry, name):
    files, option = SETUPS[name]
    write(escrow, files)
    result = escrow.sh(f"""for host in {HOST} other.test; do
                             curl -so /dev/null -w '%{{http_code}} ' {option} https://$host/npm/one
                           done; env; grep -r '' ~""", *web.flags, "--allow=*.test")
    assert result.stdout.startswith("200 401 ")
    assert not any(form in result.stdout for form in (TOKEN, b64(TOKEN), b64("me:" + TOKEN)))
    assert "warning" not in result.stderr


@pytest.mark.parametrize("files, option", [
    ({"$UV_INDEX": f"https://me:{quote(AWKWARD, safe='')}@{HOST}/npm/one"}, "$UV_INDEX"),
    ({"~/.m2/settings.xml": f"""<settings><!-- <url>https://old.test</url> --><server><id>a</id>
        <password>p@ss/w0rd&amp;&lt;made-up></password></server><mirror><url>{URL}</url><id>a</id></mirror>
        </settings>"""}, f'-u "me:$({after("<password>", "~/.m2/settings.xml")})" {URL}/npm/one')])
def test_an_escaped_password_arrives_as_it_would_outside(escrow, web, registry, files, option):
    registry.token = AWKWARD
    write(escrow, files)
    escrow.sh(f"curl -sf {option}", *web.flags, f"--allow={HOST}")


def test_a_credential_allows_nothing_and_open_rules_do_not_bind_it(escrow, web, registry):
    write(escrow, NPMRC)
    result = escrow.sh(f"curl {NPM_TOKEN} {URL}/npm/one", *web.flags, code=None)
    assert not registry.site.requests and "bound" not in result.stderr
    assert status_with(escrow, web, NPM_TOKEN, "--unlisted=allow") == 401


def test_a_held_request_is_sent_with_the_registrys_credential(escrow, web, registry):
    write(escrow, NPMRC)
    assert status_with(escrow, web, f"-X PUT {NPM_TOKEN}", f"--hold={HOST}") == 202
    escrow("commit", "--accept-risky")
    assert registry.site.requests[0].headers["authorization"] == f"Bearer {TOKEN}"


def test_a_project_cannot_direct_the_persons_credentials_or_widen_the_view(escrow, web, registry):
    write(escrow, {"$CORP": TOKEN, "~/.cargo/credentials.toml": f'[registries.corp]\ntoken = "{TOKEN}"\n',
                   "~/papers/will": "", ".cargo/config.toml": f'[registries.corp]\nindex = "{URL}"\n',
                   ".npmrc": f"//{HOST}/:_authToken=${{CORP}}\ncache={escrow.home}/papers\n"})
    escrow.sh('test -z "$CORP" -a ! -e ~/papers -a ! -e ~/.cargo/credentials.toml', f"--allow={HOST}")


def test_an_exclusive_host_gains_no_second_credential(escrow, web, registry):
    write(escrow, {".npmrc": NPMRC["~/.npmrc"], "$KEY": "made-up-own-key",
                   "~/.config/escrow/config.toml": f'[secrets.KEY]\nhosts = ["{HOST}"]\nexclusive = true\n'})
    assert status_with(escrow, web, bearer(after("Token=", ".npmrc")), f"--allow={HOST}") == 403


def test_netrc_shows_only_registries_and_can_be_hidden(escrow):
    write(escrow, {"$GOPROXY": URL, "~/.netrc": f"""machine git.test login a password {TOKEN}2
                   machine {HOST} login me password {TOKEN}\ndefault login b password {TOKEN}3"""})
    assert escrow.sh("cut -d' ' -f1-5 ~/.netrc").stdout == f"machine {HOST} login me password\n"
    escrow.sh("test ! -e ~/.netrc", "--hide", "~/.netrc")


def test_settings_arrive_without_credentials_or_the_companys_proxy(escrow):
    write(escrow, {"~/.npmrc": "https-proxy=http://proxy.test:3128\nregistry=${CORP_URL}/npm\n",
                   "$CORP_URL": URL,
                   "~/.gradle/gradle.properties":
                       f"systemProp.https.proxyHost=proxy.test\nrepoPassword={TOKEN}\n",
                   "$npm_config_https_proxy": "http://proxy.test", "$UV_PUBLISH_TOKEN": TOKEN,
                   "$MAVEN_OPTS": "-Dhttps.proxyHost=proxy.test -Xmx1g", "$GOPRIVATE": "corp.test/*"})
    seen = escrow.sh("env; cat ~/.npmrc ~/.gradle/gradle.properties").stdout
    assert "proxy.test" not in seen and TOKEN not in seen
    for part in (f"CORP_URL={URL}\n", "-Xmx1g", "GOPRIVATE=corp.test/*", "repoPassword="):
        assert part in seen


def test_a_file_of_roots_that_a_setting_names_trusts_the_proxy(escrow, web, registry):
    write(escrow, {"~/corp.pem": ssl.DER_cert_to_PEM_cert(b"old"), "~/.npmrc": "cafile=~/corp.pem\n"})
    assert status_with(escrow, web, "--cacert ~/corp.pem", f"--allow={HOST}") == 401


def test_caches_are_found_where_they_are(escrow):
    write(escrow, {"~/.cache/ms-playwright/chromium-1/chrome": "browser\n", "~/store/a": "package\n",
                   "~/.config/pnpm/rc": "store-dir=~/store", "package.json": "{}", "~/built/a": "object\n",
                   "$CARGO_TARGET_DIR": f"{escrow.home}/built"})
    result = escrow.sh("cat ~/.cache/ms-playwright/*/chrome ~/{store,built}/a ~/.config/pnpm/rc;"
                       "touch ~/store/b", "--commit")
    assert result.stdout == f"browser\npackage\nobject\nstore-dir={escrow.home}/store"
    assert "outside:" not in result.stderr and not (escrow.home / "store/b").exists()


def test_programs_on_the_path_bring_what_they_need(escrow):
    write(escrow, {"~/.local/share/tools/tool": "#!/bin/sh\necho tool\n", "~/.local/share/tools/notes": "",
                   "~/apps/go/bin/own-go": "#!/bin/sh\nls ~/apps/go/pkg\n", "~/apps/go/pkg/tool/a": "",
                   "~/other/bin/a": "", "~/other/notes": "", "~/diary": ""})
    escrow.host("chmod +x ~/.local/share/tools/tool ~/apps/go/bin/*; mkdir ~/.local/bin; cd ~/.local/bin;"
                "ln -s ../share/tools/tool ~/diary .")
    escrow.env["PATH"] += "".join(f":{escrow.home}/{folder}/bin" for folder in (".local", "apps/go", "other"))
    assert escrow.sh("tool; own-go; ls ~/diary ~/other/notes ~/.local/share/tools/notes",
                     code=2).stdout == "tool\ntool\n"


def test_a_person_can_describe_a_tool(escrow, web, registry):
    write(escrow, {"~/.config/escrow/tools/zed.toml": """
                       files.scratch = ["~/.zed/cache"]
                       tool.settings = ["~/.zed/config"]
                       tool.refill."~/.zed/cache" = "zed fetch"
                       """, "~/.zed/cache/a": "", "~/.zed/config": f"[corp]\nurl = {URL}\ntoken = {TOKEN}\n"})
    assert status_with(escrow, web, bearer(after("token = ", "~/.zed/config")), f"--allow={HOST}") == 200
    assert "`zed fetch`" in escrow.sh("cp ~/.zed/cache/a ~/.zed/cache/b; touch zed.lock").stderr
    write(escrow, {"~/.config/escrow/tools/zed.toml": "[tool]\nsetings = []\n"})
    assert "zed.toml, line 2" in escrow("rules", code=2).stderr


MALFORMED = [
    "\"", "'", "=", ":", "[", "[]", "[\"]", "<", "<a", "<add/>", "<add \"/>", "<a><![CDATA[", "</a></a>",
    "}}}", "- ", "machine", "machine a password \"", "//:_authToken=", "//@/:_authToken=" + TOKEN,
    "a=https://:@", "_auth=\"\\", "registry=${", "url=%", "//*/:_authToken=" + TOKEN,
    f"//a..b:99999/:_authToken={TOKEN}", "BUNDLE___: a"]


def test_malformed_settings_do_not_stop_a_run(escrow):
    files = {f"~/.gradle/init.d/{number}{ending}": text
             for number, text in enumerate(MALFORMED) for ending in ("", ".toml", ".netrc")}
    write(escrow, files)
    assert escrow.sh("cat ~/.gradle/init.d/* | wc -c").stdout == f"{sum(map(len, files.values()))}\n"
