"""Real clients do real work through the proxy, with no settings of their own. tests/clients has more."""
import asyncio
import base64
import concurrent.futures
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

import asyncssh
import grpc
import pytest

from support.escrow import wait_until

TOKEN = "real-token-0123456789abcdefghijklmnopqrstuvwxyz"

STRICT_PYTHON = """python3 -c 'import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen("https://api.test/", context=context).read().decode(), end="")'"""


@pytest.mark.parametrize("command", [
    "wget -qO- https://api.test/", "nghttp https://api.test/", STRICT_PYTHON,
    """node -e 'fetch("https://api.test/").then(r => r.text()).then(text => process.stdout.write(text))'""",
    "env -i curl -sS https://api.test/"], ids=lambda command: command.split()[0])
def test_a_client_trusts_the_proxy(online, web, command):
    web.https()
    assert online(command) == "ok"


def test_trust_stores_exist_where_the_host_has_no_such_directory(online):
    policy = json.loads(online("cat /etc/opt/chrome/policies/managed/*escrow.json"))
    assert len(policy["CACertificates"]) == 2


def test_many_streams_share_one_connection_upstream(online, web):
    site, all_there = web.https("h2"), asyncio.Event()

    @site.at("/")
    async def together(request):
        if len(site.requests) == 50:
            all_there.set()
        await all_there.wait()
        await request.reply("x")

    assert online("nghttp -m 50 https://api.test/") == "x" * 50
    assert len({request.connection for request in site.requests}) == 1


def test_pip_installs_from_its_group(escrow, web):
    site, wheel = web.https(hosts=["pypi.org", "files.pythonhosted.org"]), io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", "print('hello')")
        archive.writestr("greeting-1.dist-info/METADATA",
                         "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n")
        archive.writestr("greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("greeting-1.dist-info/RECORD", "")
    link = "https://files.pythonhosted.org/greeting-1-py3-none-any.whl#sha256=" + \
        hashlib.sha256(wheel.getvalue()).hexdigest()
    site.at("/simple")(lambda request: request.reply(
        f'<a href="{link}">1</a>', headers={"content-type": "text/html"}))
    site.at("/greeting")(lambda request: request.reply(wheel.getvalue()))
    assert escrow.sh("/usr/bin/python3 -m pip install -q -t lib greeting && python3 lib/greeting.py",
                     *web.flags, "--allow=@pypi", "--resolve=*.org=127.0.0.1",
                     "--env=PIP_CONFIG_FILE=/dev/null").stdout == "hello\n"


def test_npm_installs_from_its_group_and_cannot_publish(escrow, web):
    site, tarball = web.https(hosts=["registry.npmjs.org"]), io.BytesIO()
    manifest = {"name": "@acme/greeting", "version": "1.0.0"}
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "index.js": "console.log('hello')"}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    dist = {"tarball": "https://registry.npmjs.org/files/greeting.tgz",
            "shasum": hashlib.sha1(tarball.getvalue()).hexdigest()}
    site.at("/@acme%2f")(lambda request: request.reply(
        json.dumps({"versions": {"1.0.0": {**manifest, "dist": dist}}})))
    site.at("/files")(lambda request: request.reply(tarball.getvalue()))
    (escrow.workspace / "package.json").write_text('{"name": "mine", "version": "1.0.0"}')
    result = escrow.sh("""export npm_config_registry=https://registry.npmjs.org/
                          npm install --silent --no-audit @acme/greeting && node node_modules/@acme/greeting
                          npm publish --//registry.npmjs.org/:_authToken=made-up >&2""",
                       *web.flags, "--allow=@npm", "--resolve=registry.npmjs.org=127.0.0.1", code=1)
    assert result.stdout == "hello\n" and "E403" in result.stderr
    assert {request.method for request in site.requests} == {"GET"}


@pytest.fixture
def repository(escrow):
    """A bare repository with one commit, outside the sandbox's view."""
    path = escrow.directory / "shop.git"
    escrow.host(f"git init -q --bare {path} && git clone -q {path} ../seed && cd ../seed && "
                "git commit -q --allow-empty -m first && git push -q")
    return path


# The file is larger than git's buffer, so that the push is chunked.
CLONE_AND_PUSH = """git clone -q {} shop && cd shop && git log --format=%s &&
                    head -c 2000000 /dev/urandom > data && git add data &&
                    git commit -qm second && git push -q"""


def test_git_clones_and_pushes_with_a_bound_token(escrow, online, web, repository):
    @web.https("h2").at("/")
    async def backend(request):
        login = base64.b64decode(request.headers.get("authorization", "")[6:]).decode()
        if login.partition(":")[2] != TOKEN:
            return await request.reply("", 401, {"www-authenticate": "Basic"})
        variables = {"GIT_PROJECT_ROOT": str(escrow.directory), "GIT_HTTP_EXPORT_ALL": "1",
                     "PATH_INFO": request.path, "QUERY_STRING": request.target.partition("?")[2],
                     "REQUEST_METHOD": request.method, "REMOTE_USER": "me",
                     "CONTENT_TYPE": request.headers.get("content-type", "")}
        answer = escrow.host("git http-backend", env=variables,
                             input=await request.read(), text=False, errors=None)
        head, _, body = answer.stdout.partition(b"\r\n\r\n")
        await request.reply(body, headers=[line.split(": ") for line in head.decode().lower().splitlines()])

    assert online(CLONE_AND_PUSH.format("https://api.test/shop.git"), "--secret=TOKEN@api.test",
                  env={"TOKEN": TOKEN}) == "first\n"
    assert escrow.host(f"git -C {repository} log --format=%s").stdout == "second\nfirst\n"


@pytest.fixture
def ssh_agent(escrow):
    """An agent that holds the key `id`."""
    socket = escrow.directory / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(socket.exists, "ssh-agent")
            escrow.env["SSH_AUTH_SOCK"] = str(socket)
            escrow.host("cd ../.. && ssh-keygen -qt ed25519 -N '' -f id && ssh-add -q id")
            yield
        finally:
            agent.kill()


def test_git_works_over_ssh_with_the_key_outside(escrow, online, web, repository, ssh_agent):
    async def run_git(session):
        service = session.command.split()[0].removeprefix("git-")
        git = await asyncio.create_subprocess_exec("git", service, repository, stdin=subprocess.PIPE,
                                                   stdout=subprocess.PIPE, env=escrow.env)

        async def feed():
            while data := await session.stdin.read(1 << 16):
                git.stdin.write(data)
            git.stdin.close()

        feeding = asyncio.create_task(feed())
        while data := await git.stdout.read(1 << 16):
            session.stdout.write(data)
        session.exit(await git.wait())
        feeding.cancel()

    host_key = asyncssh.generate_private_key("ssh-ed25519")
    web.add(lambda: asyncssh.listen("127.0.0.1", 22, server_host_keys=[host_key], process_factory=run_git,
                                    encoding=None, authorized_client_keys=str(escrow.directory / "id.pub")))
    (escrow.workspace / "known_hosts").write_bytes(b"git.test " + host_key.export_public_key())
    ssh = f"--env=GIT_SSH_COMMAND=ssh -o UserKnownHostsFile={escrow.workspace}/known_hosts"
    assert online(CLONE_AND_PUSH.format("git@git.test:shop.git") + "; ssh-add -D || echo refused", ssh,
                  "--tunnel=git.test:22", "--ssh-agent") == "first\nrefused\n"
    assert escrow.host(f"git -C {repository} log --format=%s").stdout == "second\nfirst\n"
    fingerprint = escrow.host("ssh-add -l").stdout.split()[1]
    assert [event["key"] for event in escrow.log(type="ssh_agent", operation="sign")] == [fingerprint] * 2
    assert f"{fingerprint} (2 signatures)" in escrow("status").stdout
    assert online('echo "${SSH_AUTH_SOCK:-none}"') == "none\n"


@pytest.mark.parametrize("scheme, compression", [("https", "NoCompression"), ("https", "Gzip"),
                                                 ("https", "Deflate"), ("http", "NoCompression")])
def test_grpc_streams_both_ways_and_keeps_its_status(escrow, online, web, scheme, compression):
    def converse(messages, context):
        yield dict(context.invocation_metadata())["authorization"].encode() * 100
        for message in messages:
            yield message.upper()
        context.abort(grpc.StatusCode.NOT_FOUND, "no more")

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(), [grpc.method_handlers_generic_handler(
        "Talk", {"Converse": grpc.stream_stream_rpc_method_handler(converse)})],
        compression=grpc.Compression[compression])
    certificate, key = (path.read_bytes() for path in web.authority.issue("api.test"))
    server.add_secure_port("127.0.0.1:443", grpc.ssl_server_credentials([(key, certificate)]))
    server.add_insecure_port("127.0.0.1:80")
    server.start()
    (escrow.workspace / "client.py").write_text(f"""if True:
        import grpc, os, queue
        channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials()) \\
            if "{scheme}" == "https" else grpc.insecure_channel("api.test:80")
        outbox, token = queue.Queue(), os.environ["TOKEN"]
        call = channel.stream_stream("/Talk/Converse")(
            iter(outbox.get, None), metadata=[("authorization", token)],
            compression=grpc.Compression.{compression})
        print(next(call).decode() == token * 100)
        for word in b"one", b"two":
            outbox.put(word * 100_000)
            print(next(call).decode()[-3:])
        outbox.put(None)
        print(call.code().name, call.details())""")
    try:
        assert online("/usr/bin/python3 client.py", "--allow=http://api.test", "--secret=TOKEN@api.test",
                      env={"TOKEN": TOKEN}) == "True\nONE\nTWO\nNOT_FOUND no more\n"
    finally:
        server.stop(0).wait()
    assert escrow.log(type="request")[0]["secrets"] == ["TOKEN"] * (scheme == "https")
