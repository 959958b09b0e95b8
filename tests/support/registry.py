"""A private registry for several package managers. Each has the packages `one` and `two`, at 1.0.0."""
import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile

HOST = "packages.test"
URL = f"https://{HOST}"
TOKEN = "madeup-registry-0123456789"
NAMES = ("one", "two")


def tar_of(files, compress=True):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            data = data.encode() if isinstance(data, str) else data
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), compresslevel=1) if compress else buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def credential_in(request):
    """The password of Basic authentication, or the token."""
    value = request.headers.get("authorization", "")
    if value.startswith("Basic "):
        return base64.b64decode(value[6:]).decode(errors="replace").partition(":")[2]
    return value.removeprefix("Bearer ")


def npm_files(name, version="1.0.0", contents=None):
    manifest = {"name": name, "version": version}
    tarball = tar_of(contents or {"package/package.json": json.dumps(manifest),
                                  "package/index.js": f"module.exports = '{name}'"})
    path = f"/npm/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
    manifest["dist"] = {"tarball": URL + path, "shasum": hashlib.sha1(tarball).hexdigest(),
                        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()}
    packument = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest},
                 "time": {version: "2020-01-01T00:00:00.000Z"}}
    return {path: tarball, f"/npm/{name}": json.dumps(packument)}


def python_files(name):
    info, wheel = f"{name}-1.0.0.dist-info", f"{name}-1.0.0-py3-none-any.whl"
    return {f"/pypi/{name}/": f'<a href="{wheel}">{wheel}</a>', f"/pypi/{name}/{wheel}": zip_of({
        f"{name}.py": f"name = '{name}'\n", f"{info}/RECORD": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})}


def go_files(name):
    module = f"corp.test/{name}"
    return {f"/go/{module}/@v/list": "v1.0.0\n", f"/go/{module}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
            f"/go/{module}/@v/v1.0.0.mod": f"module {module}\n", f"/go/{module}/@v/v1.0.0.zip": zip_of({
                f"{module}@v1.0.0/go.mod": f"module {module}\n",
                f"{module}@v1.0.0/a.go": f'package {name}\nconst Name = "{name}"\n'})}


def cargo_files(name):
    crate = tar_of({f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
                    f"{name}-1.0.0/src/lib.rs": f'pub const NAME: &str = "{name}";\n'})
    return {"/cargo/config.json": json.dumps({"dl": f"{URL}/crates", "auth-required": True}),
            f"/crates/{name}/1.0.0/download": crate, f"/cargo/3/{name[0]}/{name}": json.dumps({
                "name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False,
                "cksum": hashlib.sha256(crate).hexdigest()})}


def maven_files(name, group="corp", version="1.0.0"):
    start = f"/maven/{group.replace('.', '/')}/{name}/{version}/{name}-{version}"
    return {f"{start}.jar": zip_of({f"{name}.txt": name}), f"{start}.pom": (
        f"<project><modelVersion>4.0.0</modelVersion><groupId>{group}</groupId>"
        f"<artifactId>{name}</artifactId><version>{version}</version></project>")}


def ruby_files(name):
    version = "!ruby/object:Gem::Version {version: 1.0.0}"
    metadata = (f"--- !ruby/object:Gem::Specification\nname: {name}\nversion: {version}\nplatform: ruby\n"
                f"authors: [a]\nsummary: a\nfiles: [lib/{name}.rb]\nrequire_paths: [lib]\n"
                "specification_version: 4\n")
    return {f"/gems/info/{name}": "---\n1.0.0 |\n", f"/gems/gems/{name}-1.0.0.gem": tar_of({
        "metadata.gz": gzip.compress(metadata.encode()),
        "data.tar.gz": tar_of({f"lib/{name}.rb": f"puts '{name}'\n"})}, compress=False)}


class Registry:
    """Serves `files` to those who send `token`."""

    def __init__(self, web):
        self.token = TOKEN
        self.files = maven_files("plexus-utils", "org.codehaus.plexus", "1.1")  # Maven adds it to extensions
        for name in NAMES:
            for files in (npm_files, python_files, go_files, cargo_files, maven_files, ruby_files):
                self.files.update(files(name))
        self.files["/gems/versions"] = "---\n" + "".join(
            f"{name} 1.0.0 {hashlib.md5(self.files[f'/gems/info/{name}'].encode()).hexdigest()}\n"
            for name in NAMES)
        self.site = web.https(hosts=[HOST, "other.test"])
        self.site.at("/")(self._answer)

    async def _answer(self, request):
        if credential_in(request) != self.token:
            return await request.reply("{}", 401, {"www-authenticate": 'Basic realm="packages"'})
        body = self.files.get(request.path)
        if body is None:
            return await request.reply("{}", 404)
        body = body.encode() if isinstance(body, str) else body
        await request.reply(body, headers={
            "content-type": "text/html" if request.path.endswith("/") else "application/json",
            "etag": f'"{hashlib.md5(body).hexdigest()}"'})
