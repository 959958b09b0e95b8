#include "netproxy/http/http1_parser.h"

#include <gtest/gtest.h>

namespace escrow::netproxy {
namespace {

using Framing = BodyDecoder::Framing;

// Of a whole request, given to the decoder `step` bytes at a time.
std::string body_of(std::string_view message, size_t step = SIZE_MAX / 2, Fields* trailers = nullptr) {
  const size_t size = head_size(message).value();
  BodyDecoder decoder = parse_request(message.substr(0, size)).body;
  std::string body;
  std::string buffer;
  for (size_t at = size; at < message.size(); at += step) {
    buffer += message.substr(at, step);
    std::string_view input = buffer;
    for (std::string_view piece; !(piece = decoder.decode(input)).empty();) body += piece;
    buffer.erase(0, buffer.size() - input.size());
  }
  EXPECT_TRUE(decoder.done());
  if (trailers) *trailers = decoder.trailers();
  return body;
}

int status_for(const std::string& message) {
  try {
    body_of(message);
    return 200;
  } catch (const Refusal& refusal) {
    return refusal.status();
  }
}

TEST(Http1Parser, KeepsEndToEndFieldsAndDropsTheRest) {
  const auto [head, body, is_http10, keep_alive] = parse_request(
      "PUT http://a.test?q HTTP/1.1\r\nHost: A.test\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\n"
      "Proxy-Authorization: x\r\nX-End:  a b \r\nContent-Length: 5\r\n\r\n");
  EXPECT_EQ(head.authority + head.target, "a.test/?q");
  EXPECT_EQ(head.length, 5U);
  ASSERT_EQ(head.fields.size(), 1U);
  EXPECT_EQ(head.fields.get("x-end"), "a b");
  EXPECT_FALSE(keep_alive);
}

TEST(Http1Parser, ReadsChunksAndTrailersHoweverTheyArrive) {
  const std::string message =
      "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: Chunked\r\n\r\n"
      "3;name=value\r\nabc\r\nA\r\n0123456789\r\n0\r\nX-Sum: 1\r\nContent-Length: 9\r\n\r\n";
  for (size_t step = 1; step < 40; ++step) {
    Fields trailers;
    EXPECT_EQ(body_of(message, step, &trailers), "abc0123456789");
    ASSERT_EQ(trailers.size(), 1U);
    EXPECT_EQ(trailers.get("x-sum"), "1");
  }
}

TEST(Http1Parser, RefusesAHeadThatCouldBeReadInTwoWays) {
  EXPECT_EQ(status_for("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), 200);
  for (const std::string field :
       {"Content-Length: 0\r\nTransfer-Encoding: chunked", "Content-Length: 0\r\nContent-Length: 0",
        "Content-Length: 0, 0", "Content-Length: -1", "Content-Length: 0x0",
        "Content-Length:", "Content-Length: 99999999999999999999", "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: identity", "Transfer-Encoding: \vchunked", "Name : value", "Name: a\r\n b",
        "Name: a\rb", "Name: a\nB: c", ": value", "Name", "Host: a"}) {
    EXPECT_EQ(status_for("POST / HTTP/1.1\r\nHost: a\r\n" + field + "\r\n\r\n"), 400) << field;
  }
  for (const std::string start :
       {"GET  / HTTP/1.1\r\nHost: a", "GET /a b HTTP/1.1\r\nHost: a", "GET / HTTP/1.1",
        "GET / HTTP/1.2\r\nHost: a", "GET http://b/ HTTP/1.1\r\nHost: a", "GET /",
        "GET /#a HTTP/1.1\r\nHost: a", "POST / HTTP/1.0\r\nTransfer-Encoding: chunked"}) {
    EXPECT_EQ(status_for(start + "\r\n\r\n"), 400) << start;
  }
  EXPECT_EQ(status_for("GET / HTTP/1.1\r\nName: " + std::string(kMaxHeadSize, 'a')), 431);
}

TEST(Http1Parser, RefusesChunksThatCouldBeReadInTwoWays) {
  for (const std::string chunks : {"1\na\r\n", "1\r\nab\r\n", "1\r\na\n", "+1\r\n", "0x1\r\n", " 1\r\n",
                                   "\r\n", "1;a\rb\r\n", "10000000000000001\r\n", "0\r\nbad trailer\r\n"}) {
    EXPECT_EQ(status_for("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks), 400)
        << chunks;
  }
}

TEST(Http1Parser, KnowsWhichResponsesHaveABody) {
  const std::string sized = " Reason\r\nContent-Length: 5\r\n\r\n";
  EXPECT_TRUE(parse_response("HTTP/1.1 200" + sized, "GET").head.has_body);
  EXPECT_FALSE(parse_response("HTTP/1.1 200" + sized, "HEAD").head.has_body);
  EXPECT_FALSE(parse_response("HTTP/1.1 304" + sized, "GET").head.has_body);
  const auto unsized = parse_response("HTTP/1.1 200\r\n\r\n", "GET");
  EXPECT_EQ(unsized.body.framing(), Framing::until_close);
  EXPECT_FALSE(unsized.keep_alive);
  EXPECT_THROW(parse_response("HTTP/1.1 101 Go\r\nUpgrade: h2c\r\n\r\n", "GET"), Refusal);
  EXPECT_THROW(parse_response("HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n", "GET"), Refusal);
}

TEST(Http1Parser, DropsTrailersThatTheHeadCallsHopByHop) {
  Fields trailers;
  body_of(
      "POST / HTTP/1.1\r\nHost: a\r\nConnection: X-Hop\r\nTransfer-Encoding: chunked\r\n\r\n"
      "0\r\nx-hop: 1\r\nTE: trailers\r\nX-End: 2\r\n\r\n",
      1, &trailers);
  ASSERT_EQ(trailers.size(), 1U);
  EXPECT_EQ(trailers.get("x-end"), "2");
}

TEST(Http1Parser, TakesBlanksBeforeAChunksExtensionAlone) {
  const std::string head = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_EQ(body_of(head + "1 \t; name = value\r\na\r\n0\r\n\r\n"), "a");
  EXPECT_EQ(status_for(head + "1 \r\n"), 400);
  EXPECT_EQ(status_for(head + "1 1;a\r\n"), 400);
}

TEST(Http1Parser, ReadsWholeUrls) {
  EXPECT_EQ(parse_request("OPTIONS http://a HTTP/1.1\r\nHost: a\r\n\r\n").head.target, "*");
  EXPECT_EQ(parse_request("OPTIONS http://a/ HTTP/1.1\r\nHost: a\r\n\r\n").head.target, "/");
  EXPECT_EQ(status_for("GET http://a:80/ HTTP/1.1\r\nHost: A\r\n\r\n"), 200);
  EXPECT_EQ(status_for("GET http://a:443/ HTTP/1.1\r\nHost: a\r\n\r\n"), 400);
  EXPECT_EQ(status_for("GET http:///a HTTP/1.0\r\n\r\n"), 400);
  EXPECT_EQ(status_for("GET http HTTP/1.0\r\n\r\n"), 400);
  EXPECT_EQ(status_for("GET /?" + std::string(kMaxHeadSize, 'a')), 414);
}

TEST(Http1Parser, AConnectionMayStartWithEmptyLines) {
  for (const char* start : {"\r", "\r\n", "\r\n\r\nGET /"}) EXPECT_TRUE(looks_like_http(start));
  for (const char* start : {"\n", "\rGET /", "\r\n\x01", " "}) EXPECT_FALSE(looks_like_http(start));
}

TEST(Http1Parser, IgnoresWhatHttp10Expects) {
  EXPECT_TRUE(parse_request("PUT / HTTP/1.0\r\nExpect: 100-continue\r\n\r\n").head.fields.empty());
}

TEST(Http1Parser, AResponseThatCanHaveNoBodyEndsWhateverItsFieldsSay) {
  const std::string both = " Reason\r\nContent-Length: 5\r\nTransfer-Encoding: gzip\r\n\r\n";
  for (const auto& [status, method] : {std::pair("200", "HEAD"), {"304", "GET"}, {"200", "CONNECT"}}) {
    const ResponseHead head = parse_response("HTTP/1.1 " + (status + both), method).head;
    EXPECT_FALSE(head.has_body || head.length) << method;
  }
  EXPECT_EQ(parse_response("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", "HEAD").head.length, 5U);
  EXPECT_THROW(parse_response("HTTP/1.1 200" + both, "GET"), Refusal);
}

}  // namespace
}  // namespace escrow::netproxy
