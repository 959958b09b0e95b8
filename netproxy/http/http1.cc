#include "netproxy/http/http1.h"

#include "netproxy/http/http1_parser.h"
#include "netproxy/io/task_group.h"

namespace escrow::netproxy {
namespace {

using Framing = BodyDecoder::Framing;

constexpr std::string_view kUpgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

std::string_view usual_reason(int status) {
  switch (status) {
    case 100:
      return "Continue";
    case 200:
      return "OK";
    case 202:
      return "Accepted";
    case 400:
      return "Bad Request";
    case 401:
      return "Unauthorized";
    case 403:
      return "Forbidden";
    case 404:
      return "Not Found";
    case 502:
      return "Bad Gateway";
    case 504:
      return "Gateway Timeout";
    default:
      return "";
  }
}

void append_fields(const Fields& fields, std::string& text) {
  for (const Field& field : fields) text.append(field.name).append(": ").append(field.value).append("\r\n");
  text += "\r\n";
}

// What the two directions have in common: bodies in, bodies out.
template <typename Side>
class Http1Exchange : public Side {
 public:
  explicit Http1Exchange(Connection& connection) : connection_(connection) {}

  Task<std::string_view> read() override {
    while (!decoder_.done()) {
      std::string_view input = connection_.input();
      const std::string_view piece = decoder_.decode(input);
      connection_.consume(connection_.input().size() - input.size());
      if (!piece.empty()) co_return piece;
      if (decoder_.done()) break;
      const bool open = co_await connection_.fill();
      if (open) continue;
      if (decoder_.framing() != Framing::until_close) fail("the connection closed in the middle of a body");
      break;
    }
    input_ended_ = true;
    changed_.notify();
    co_return std::string_view();
  }

  Fields trailers() override { return decoder_.trailers(); }

  Task<> write(std::string_view piece) override {
    if (chunked_) connection_.send(fmt::format("{:x}\r\n", piece.size()));
    connection_.send(piece);
    if (chunked_) connection_.send("\r\n");
    return connection_.drain();
  }

  void end(const Fields& trailers) override {
    output_ended_ = true;
    if (!chunked_) return;
    std::string text = "0\r\n";
    append_fields(trailers, text);
    connection_.send(text);
  }

 protected:
  void send(std::string text, const Head& head, bool can_chunk) {
    chunked_ = head.has_body && !head.length && can_chunk;
    if (chunked_) text += "Transfer-Encoding: chunked\r\n";
    if (head.length) text += fmt::format("Content-Length: {}\r\n", *head.length);
    append_fields(head.fields, text);
    connection_.send(text);
  }

  void switch_protocols() {
    decoder_ = BodyDecoder(Framing::until_close);
    keep_alive_ = false;
  }

  Connection& connection_;
  BodyDecoder decoder_;
  Signal changed_;
  bool chunked_ = false;
  bool keep_alive_ = false;
  bool input_ended_ = false;  // and no piece points into the connection's buffer any more
  bool output_ended_ = false;
};

class Http1Downstream : public Http1Exchange<Downstream> {
 public:
  using Http1Exchange::Http1Exchange;

  Task<RequestHead> read_head() override {
    const std::string_view text = co_await read_http1_head(connection_);
    if (text.empty()) throw Refusal(400, audit::Reason::malformed, "malformed HTTP: the headers do not end");
    Parsed<RequestHead> request = parse_request(text);
    decoder_ = std::move(request.body);
    keep_alive_ = request.keep_alive;
    is_http10_ = request.is_http10;
    expects_continue_ = request.head.fields.count("expect") > 0;
    input_ended_ = !request.head.has_body && !request.head.websocket;
    changed_.notify();
    co_return std::move(request.head);
  }

  void send_head(const ResponseHead& head) override {
    if (head.is_interim() && is_http10_) return;
    std::string text = fmt::format("HTTP/1.1 {} {}\r\n", head.status,
                                   head.reason.empty() ? usual_reason(head.status) : head.reason);
    if (head.status == 100) expects_continue_ = false;
    if (head.status == 101) {
      text += kUpgrade;
      switch_protocols();
      has_switched_ = true;
    } else if (!head.is_interim()) {
      // The rest of the request may never come, or never be read.
      if (!decoder_.done() && (head.status >= 300 || expects_continue_)) keep_alive_ = false;
      if (!keep_alive_) text += "Connection: close\r\n";
    }
    send(std::move(text), head, !is_http10_);
  }

  std::string_view protocol() const override { return "http/1.1"; }

  // Ends if the client hangs up. That can be seen only once its request has been read.
  Task<> abandoned() {
    while (!input_ended_) co_await changed_.wait();
    const bool open = co_await connection_.fill_to(kMaxHeadSize);
    while (open || has_switched_) co_await changed_.wait();
  }

  bool is_answered() const { return output_ended_; }
  bool is_reusable() const { return keep_alive_ && output_ended_ && decoder_.done(); }

 private:
  bool is_http10_ = false;
  bool expects_continue_ = false;
  bool has_switched_ = false;
};

class Http1Upstream : public Http1Exchange<Upstream> {
 public:
  Http1Upstream(std::unique_ptr<Connection> connection, std::optional<ViaProxy> via,
                std::function<void(std::unique_ptr<Connection>)> reuse)
      : Http1Exchange(*connection),
        owned_(std::move(connection)),
        via_(std::move(via)),
        reuse_(std::move(reuse)) {}

  ~Http1Upstream() override {
    if (keep_alive_ && output_ended_ && decoder_.done()) reuse_(std::move(owned_));
  }

  void send_head(const RequestHead& head) override {
    method_ = head.method;
    wants_websocket_ = head.websocket;
    received_before_ = connection_.received();
    // To a proxy, "*" is spelled as a URL with no path.
    const std::string target =
        via_ ? "http://" + head.authority + (head.target == "*" ? "" : head.target) : head.target;
    std::string text = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\n", head.method, target, head.authority);
    if (via_ && !via_->authorization.empty()) text += "Proxy-Authorization: " + via_->authorization + "\r\n";
    if (head.websocket) text += kUpgrade;
    if (head.fields.count("te") > 0) text += "Connection: te\r\n";
    send(std::move(text), head, true);
  }

  Task<ResponseHead> read_head() override {
    std::string_view text;
    try {
      text = co_await read_http1_head(connection_);
    } catch (const Error& error) {
      if (connection_.received() > received_before_) fail("{}", error.what());
    }
    if (text.empty() && connection_.received() > received_before_)
      fail("the headers of its answer do not end");
    if (text.empty()) throw Unanswered("it closed the connection without an answer");

    Parsed<ResponseHead> response = as_servers_fault([&] { return parse_response(text, method_); });
    if (via_ && response.head.status == 407) {
      fail("the company proxy answered 407; check the user and password in HTTP_PROXY");
    }
    if (response.head.status == 101) {
      if (!wants_websocket_) fail("it switched protocols unasked");
      switch_protocols();
    } else if (!response.head.is_interim()) {
      decoder_ = std::move(response.body);
      keep_alive_ = response.keep_alive;
    }
    co_return std::move(response.head);
  }

 private:
  template <typename Parse>
  static Parsed<ResponseHead> as_servers_fault(Parse parse) {
    try {
      return parse();
    } catch (const Refusal& malformed) {
      fail("{}", malformed.what());
    }
  }

  std::unique_ptr<Connection> owned_;
  std::optional<ViaProxy> via_;
  std::function<void(std::unique_ptr<Connection>)> reuse_;
  std::string method_;
  bool wants_websocket_ = false;
  uint64_t received_before_ = 0;
};

}  // namespace

Task<std::string_view> read_http1_head(Connection& connection) {
  for (size_t searched = 0;;) {
    const std::string_view input = connection.input();
    if (const auto size = head_size(input, searched)) {
      connection.consume(*size);
      co_return input.substr(0, *size);
    }
    searched = input.size();
    const bool open = co_await connection.fill();
    if (!open) co_return std::string_view();
  }
}

Task<> serve_http1(Connection& connection, const RequestHandler& handle) {
  for (bool reusable = true; reusable;) {
    co_await connection.drain();
    bool open = co_await connection.fill_to(1);
    if (connection.input() == "\r") open = co_await connection.fill();
    if (!open) break;
    if (connection.input().starts_with("\r\n")) {  // old clients end a body so
      connection.consume(2);
      continue;
    }
    Http1Downstream exchange(connection);
    co_await either(handle(exchange), exchange.abandoned());
    if (!exchange.is_answered()) {
      co_await connection.flush();
      connection.abort();
      co_return;
    }
    reusable = exchange.is_reusable();
  }
  co_await connection.close_output();
  co_await connection.linger();
}

std::unique_ptr<Upstream> open_http1(std::unique_ptr<Connection> connection, std::optional<ViaProxy> via,
                                     std::function<void(std::unique_ptr<Connection>)> reuse) {
  return std::make_unique<Http1Upstream>(std::move(connection), std::move(via), std::move(reuse));
}

}  // namespace escrow::netproxy
