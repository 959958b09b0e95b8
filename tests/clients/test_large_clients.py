"""Clients with trust stores of their own, which take long to install. scripts/test-clients runs these."""
import json
import shlex

from support.mounts import with_mount


def test_java_posts_over_http2(escrow, online, web):
    site = web.https()
    (escrow.workspace / "Post.java").write_text("""
        import java.net.URI;
        import java.net.http.*;
        class Post {
          public static void main(String[] arguments) throws Exception {
            var request = HttpRequest.newBuilder(URI.create("https://api.test/"))
                .header("X-Api-Key", System.getenv("KEY")).POST(HttpRequest.BodyPublishers.ofString("hello"));
            var response =
                HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString());
            System.out.print(response.version() + " " + response.body());
          }
        }""")
    assert online("java Post.java", "--secret=KEY@api.test", env={"KEY": "made-up-key"}) == "HTTP_2 ok"
    assert (site.requests[0].body, site.requests[0].headers["x-api-key"]) == (b"hello", "made-up-key")


def test_chromium_runs_a_page_that_loads_from_allowed_hosts_only(escrow, online, web):
    site = web.https("h2")
    site.at("/script")(lambda request: request.reply(
        f"document.write('from', ' {request.headers['host']};')"))
    site.at("/page")(lambda request: request.reply(
        "".join(f'<script src="https://{host}/script"></script>' for host in ("cdn.api.test", "other.test")),
        headers={"content-type": "text/html"}))
    page = online("chromium --headless --no-sandbox --disable-gpu --dump-dom https://api.test/page",
                  "--allow=cdn.api.test")
    assert "from cdn.api.test;" in page and "from other.test;" not in page
    assert escrow.log("--denied", type="request", host="other.test")


def test_chromium_trusts_the_proxy_where_a_company_has_set_roots_of_its_own(escrow, web):
    web.https("h2").at("/")(lambda request: request.reply("served"))
    managed = escrow.directory / "chromium/policies/managed"
    managed.mkdir(parents=True)
    root = "".join(web.authority.pem.read_text().splitlines()[1:-1])
    (managed / "roots.json").write_text(json.dumps({"CACertificates": [root]}))
    assert "served" in with_mount(escrow, f"--bind {escrow.directory}/chromium /etc/chromium", f"""
        escrow run {shlex.join(map(str, web.flags))} --allow api.test -- \\
            chromium --headless --no-sandbox --disable-gpu --dump-dom https://api.test/""").stdout
