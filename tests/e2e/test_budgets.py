"""What a session may spend."""
import gzip
import json

import websockets.legacy.server

STATUS = "curl -s -o /dev/null -w '%{http_code} '"


def test_the_count_of_requests_holds_in_parallel_and_over_runs(escrow, online, web):
    site = web.https()
    codes = online(f"{STATUS} 'https://api.test/[1-5]'", "--max-requests=20")
    codes += online(f"for i in 1 2 3 4; do {STATUS} -Z 'https://api.test/[1-10]' & done; wait", "-c")
    assert sorted(codes.split()) == ["200"] * 20 + ["403"] * 25 and len(site.requests) == 20
    result = escrow.sh("curl -si https://api.test/", "-c")
    assert "escrow-denied: budget" in result.stdout and "x-should-retry: false" in result.stdout
    assert "budget of 20 requests is used up" in result.stdout and "--max-requests" in result.stderr
    assert online("curl -s https://api.test/", "-c", "--max-requests=21") == "ok"


def test_uploads_that_do_not_fit_are_refused_whole_or_cut(escrow, online, web):
    site = web.https()
    codes = online(f"""head -c 300K /dev/zero > /tmp/part
                       {STATUS} -Z --data-binary @/tmp/part 'https://api.test/[1-8]'
                       {STATUS} -T - https://api.test/stream < /tmp/part || true""", "--max-upload=1M")
    assert sorted(codes.split()) == ["200"] * 3 + ["403"] * 6
    assert 900 << 10 <= sum(len(request.body) for request in site.requests) <= 1 << 20
    assert online(f"{STATUS} https://api.test/?$(seq -s. 1000)", "--max-upload=1K") == "403 "


def test_downloads_and_tunnels_stop_at_the_budget(escrow, online, web):
    site = web.https()
    site.at("/sized")(lambda request: request.reply(bytes(300 << 10)))

    @site.at("/stream")
    async def stream(request):
        request.start()
        for _ in range(40):
            await request.write(bytes(50_000))

    async def flood(_, writer):
        writer.write(bytes(2 << 20))

    web.listen(flood, 5432)
    output = online(f"""{STATUS} -Z 'https://api.test/sized[1-5]'
                        (curl -s https://api.test/stream || true) | wc -c; {STATUS} https://api.test/""",
                    "--max-download=1M").split()
    assert sorted(output[:5]) == ["200"] * 3 + ["403"] * 2
    assert int(output[5]) <= 124 << 10 and output[6] == "403"
    flags = ["--tunnel=db.test:5432", "--max-download=1M"]
    assert 0 < int(online("(cat < /dev/tcp/db.test/5432 || true) | wc -c", *flags)) <= 1 << 20
    assert escrow.log(type="limit", limit="download")


def events(*objects):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in objects).encode()


def test_tokens_are_counted_for_each_vendor_and_end_the_spending(escrow, online, web):
    site = web.https()
    stream, whole = {"content-type": "text/event-stream"}, {"content-type": "application/json"}
    replies = {  # each is 100 in and 10 out
        "/anthropic": (stream, events(
            {"message": {"usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}}},
            {"usage": {"output_tokens": 10}})),
        "/openai": ({**whole, "content-encoding": "gzip"}, gzip.compress(json.dumps(
            {"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}}).encode())),
        "/gemini": (stream, events(
            *({"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": n}} for n in (4, 10))))}
    site.at("/")(lambda request: request.reply(replies[request.path][1], headers=replies[request.path][0]))
    script = f"{STATUS} --compressed -Z -d x 'https://api.test/{{anthropic,openai,gemini}}?[1-10]'"
    assert online(script).split() == ["200"] * 30
    assert "tokens:  3,300 (3,000 in, 300 out)" in escrow("status").stdout
    script = f"{STATUS} -d x 'https://api.test/gemini?[1-3]'"
    assert online(script, "-c", "--max-tokens=3500") == "200 200 403 "


def test_tokens_on_a_websocket_count_and_close_it(escrow, online, web):
    async def serve(socket):
        async for _ in socket:
            await socket.send(json.dumps({"response": {"usage": {"input_tokens": 9, "output_tokens": 1}}}))

    context = web.authority.server_context("api.test")
    web.add(lambda: websockets.legacy.server.serve(serve, "127.0.0.1", 443, ssl=context))
    output = online("""/usr/bin/python3 -c 'import asyncio, websockets
async def main():
    async with websockets.connect("wss://api.test/") as socket:
        for _ in range(9):
            await socket.send("go")
            print(len(await socket.recv()) > 0)
asyncio.run(main())' 2>&1 || true""", "--max-tokens=25")
    assert output.count("True") == 3 and "budget is used up" in output
