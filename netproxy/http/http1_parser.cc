#include "netproxy/http/http1_parser.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace escrow::netproxy {
namespace {

using Framing = BodyDecoder::Framing;

constexpr size_t kMaxFields = 256;
constexpr size_t kMaxChunkLine = 1024;
constexpr size_t kMaxMethod = 32;
constexpr size_t npos = std::string_view::npos;

// The messages never quote the input: it may hold a credential.
Refusal malformed(const char* complaint, int status) {
  return {status, audit::Reason::malformed, fmt::format("malformed HTTP: {}", complaint)};
}

void require(bool holds, const char* complaint, int status = 400) {
  if (!holds) throw malformed(complaint, status);
}

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return c == '-' || std::isalnum(c) ||
           std::string_view("!#$%&'*+.^_`|~").find(static_cast<char>(c)) != npos;
  });
}

bool is_text(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

// Takes the text up to `separator` off the front, and the separator too.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const size_t at = text.find(separator);
  const std::string_view taken = text.substr(0, at);
  text.remove_prefix(at == npos ? text.size() : at + separator.size());
  return taken;
}

void add_field(std::string_view line, Fields& fields) {
  const size_t colon = line.find(':');
  require(colon != npos && is_token(line.substr(0, colon)), "a header's name is not valid");
  require(is_text(line.substr(colon + 1)), "a header holds a control character");
  require(fields.size() < kMaxFields, "there are more than 256 headers", 431);
  fields.add(line.substr(0, colon), trim(line.substr(colon + 1)));
}

template <typename Kind>
void parse_fields(std::string_view version, std::string_view lines, Parsed<Kind>& message) {
  require(version == "HTTP/1.1" || version == "HTTP/1.0", "the version is neither HTTP/1.1 nor HTTP/1.0");
  Fields& fields = message.head.fields;
  fields.reserve(16);
  while (lines.size() > 2) add_field(take_until(lines, "\r\n"), fields);
  message.is_http10 = version == "HTTP/1.0";
  message.keep_alive = !message.is_http10 && !fields.has_item("connection", "close");
}

// Sets the head's length, and says whether the body is chunked.
template <typename Kind>
bool parse_framing(Parsed<Kind>& message) {
  const Fields& fields = message.head.fields;
  const size_t lengths = fields.count("content-length");
  if (const size_t codings = fields.count("transfer-encoding")) {
    require(lengths == 0, "it has both Content-Length and Transfer-Encoding");
    require(codings == 1 && equal_ignoring_case(fields.get("transfer-encoding"), "chunked"),
            "its Transfer-Encoding is not just chunked");
    require(!message.is_http10, "HTTP/1.0 has no Transfer-Encoding");
    return true;
  }
  if (lengths > 0) {
    message.head.length = parse_number(fields.get("content-length"));
    require(lengths == 1 && message.head.length, "its Content-Length is not one number");
  }
  return false;
}

void parse_target(std::string_view target, RequestHead& head) {
  require(is_text(target) && target.find_first_of("\t#") == npos,
          "the URL holds a character that it may not");
  const std::string scheme = lower(target.substr(0, target.starts_with('/') ? 0 : target.find("://")));
  if (scheme == "http" || scheme == "https") {
    take_until(target, "://");
    const std::string_view authority = target.substr(0, target.find_first_of("/?"));
    require(!authority.empty(), "the URL has no host");
    require(head.authority.empty() || is_same_authority(authority, head.authority, scheme),
            "the URL and Host name different servers");
    head.authority = authority;
    target.remove_prefix(authority.size());
    if (!target.starts_with('/')) head.target = target.empty() && head.method == "OPTIONS" ? "*" : "/";
  }
  head.target += target;
}

// Blanks may stand before an extension, and nowhere else.
std::optional<uint64_t> chunk_size_in(std::string_view line) {
  const size_t end = std::min(line.find_first_of("; \t"), line.size());
  if (end < line.size() && !trim(line.substr(end)).starts_with(';')) return std::nullopt;
  return parse_number(line.substr(0, end), 16);
}

}  // namespace

BodyDecoder::BodyDecoder(Framing framing, uint64_t length)
    : framing_(framing), left_(framing == Framing::until_close ? UINT64_MAX : length) {
  state_ = framing == Framing::chunked ? State::chunk_size : left_ > 0 ? State::data : State::done;
}

BodyDecoder BodyDecoder::chunks_after(const Fields& head) {
  BodyDecoder decoder(Framing::chunked);
  for (const Field& field : head) {
    if (equal_ignoring_case(field.name, "connection")) decoder.connection_.push_back(field);
  }
  return decoder;
}

bool BodyDecoder::take_line(std::string_view& input) {
  const size_t feed = input.find('\n');
  const size_t length = std::min(feed, input.size());
  if (state_ == State::trailers) {
    require(trailer_bytes_ + length < kMaxHeadSize, "the trailers are longer than 64 KiB", 431);
  } else {
    require(length < kMaxChunkLine, "a chunk's size is too long");
  }
  if (feed == npos) return false;
  require(feed > 0 && input[feed - 1] == '\r', "a line does not end in CR LF");
  const std::string_view line = input.substr(0, feed - 1);
  input.remove_prefix(feed + 1);

  if (state_ == State::chunk_end) {
    require(line.empty(), "a chunk is longer than it says");
    state_ = State::chunk_size;
  } else if (state_ == State::chunk_size) {
    const auto size = chunk_size_in(line);
    require(size && is_text(line), "a chunk's size is not valid");
    left_ = *size;
    state_ = left_ > 0 ? State::data : State::trailers;
  } else if (line.empty()) {
    trailers_.insert(trailers_.end(), connection_.begin(), connection_.end());
    trailers_.remove_hop_by_hop();
    state_ = State::done;
  } else {
    trailer_bytes_ += feed + 1;
    add_field(line, trailers_);
  }
  return true;
}

std::string_view BodyDecoder::decode(std::string_view& input) {
  while (state_ != State::data) {
    if (done() || !take_line(input)) return {};
  }
  const std::string_view piece = input.substr(0, std::min<uint64_t>(left_, input.size()));
  input.remove_prefix(piece.size());
  left_ -= piece.size();
  if (left_ == 0) state_ = framing_ == Framing::chunked ? State::chunk_end : State::done;
  return piece;
}

std::optional<size_t> head_size(std::string_view input, size_t searched) {
  const std::string_view most = input.substr(0, kMaxHeadSize);
  for (size_t feed = most.find('\n', searched); feed != npos; feed = most.find('\n', feed + 1)) {
    require(feed > 0 && most[feed - 1] == '\r', "a line does not end in CR LF");
    if (feed >= 3 && most[feed - 2] == '\n') return feed + 1;
  }
  if (input.size() < kMaxHeadSize) return std::nullopt;
  require(most.find('\n') != npos, "the first line is longer than 64 KiB", 414);
  throw malformed("the headers are longer than 64 KiB", 431);
}

Parsed<RequestHead> parse_request(std::string_view head) {
  Parsed<RequestHead> message;
  RequestHead& request = message.head;
  std::string_view line = take_until(head, "\r\n");
  request.method = take_until(line, " ");
  require(is_token(request.method) && request.method.size() <= kMaxMethod, "the method is not valid");
  const std::string_view target = take_until(line, " ");
  parse_fields(line, head, message);

  const size_t hosts = request.fields.count("host");
  request.authority = request.fields.get("host");
  require(hosts == 1 ? !request.authority.empty() : hosts == 0 && message.is_http10,
          "it needs one Host header");
  parse_target(target, request);

  const bool chunked = parse_framing(message);
  message.body = chunked ? BodyDecoder::chunks_after(request.fields)
                         : BodyDecoder(Framing::length, request.length.value_or(0));
  request.has_body = !message.body.done();
  request.websocket = request.method == "GET" && !request.has_body && !message.is_http10 &&
                      request.fields.has_item("upgrade", "websocket") &&
                      request.fields.has_item("connection", "upgrade");
  if (message.is_http10) request.fields.remove("expect");  // it would count once sent on as HTTP/1.1
  request.fields.remove_hop_by_hop_of_request();
  return message;
}

Parsed<ResponseHead> parse_response(std::string_view head, std::string_view method) {
  Parsed<ResponseHead> message;
  ResponseHead& response = message.head;
  std::string_view line = take_until(head, "\r\n");
  parse_fields(take_until(line, " "), head, message);
  const std::string_view code = take_until(line, " ");
  require(code.size() == 3 && parse_number(code) >= 100U && is_text(line), "the status is not valid");
  response.status = static_cast<int>(*parse_number(code));
  response.reason = line;
  require(response.status != 101 || (response.fields.has_item("upgrade", "websocket") &&
                                     response.fields.has_item("connection", "upgrade")),
          "it switches to a protocol other than WebSocket");

  const bool opens_tunnel = method == "CONNECT" && response.status / 100 == 2;
  if (opens_tunnel || !response_has_body(method, response.status)) {
    // It ends here whatever its fields say. A length then tells what GET would bring.
    if (!opens_tunnel && response.status >= 200 && response.status != 204 &&
        response.fields.count("content-length") + response.fields.count("transfer-encoding") == 1) {
      response.length = parse_number(response.fields.get("content-length"));
    }
  } else if (parse_framing(message)) {
    message.body = BodyDecoder::chunks_after(response.fields);
  } else if (response.length) {
    message.body = BodyDecoder(Framing::length, *response.length);
  } else {
    message.body = BodyDecoder(Framing::until_close);
    message.keep_alive = false;
  }
  response.has_body = !message.body.done();
  response.fields.remove_hop_by_hop();
  return message;
}

bool looks_like_http(std::string_view start) {
  while (start.starts_with("\r\n")) start.remove_prefix(2);
  if (start.empty() || start == "\r") return true;
  const std::string_view method = start.substr(0, std::min(start.find(' '), kMaxMethod));
  return !method.empty() &&
         std::ranges::all_of(method, [](unsigned char c) { return std::isalpha(c) || c == '-'; });
}

}  // namespace escrow::netproxy
