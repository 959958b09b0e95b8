#include "netproxy/http/http2.h"

#include <algorithm>

#include "base/text.h"
#include "netproxy/io/task_group.h"

namespace escrow::netproxy {
namespace {

// nghttp2 has checked the syntax, and will check the body against the length.
void take_fields(Http2Stream::Block block, Head& head) {
  head.fields = std::move(block.fields);
  head.length = parse_number(head.fields.get("content-length"));
  head.has_body = !block.ends_stream;
  std::erase_if(head.fields, [](const Field& field) { return field.name.starts_with(':'); });
}

void append_headers(const Head& head, Fields& fields) {
  fields.insert(fields.end(), head.fields.begin(), head.fields.end());
  if (head.length) fields.add("content-length", std::to_string(*head.length));
}

// HTTP/2 may split the one Cookie field that HTTP/1.1 requires.
void join_cookies(Fields& fields) {
  if (fields.count("cookie") < 2) return;
  Field whole = {"cookie"};
  for (const Field& field : fields) {
    if (field.name != whole.name) continue;
    whole.value.append(whole.value.empty() ? "" : "; ").append(field.value);
    whole.never_indexed |= field.never_indexed;
  }
  fields.remove("cookie");
  fields.push_back(std::move(whole));
}

template <typename Side>
class Http2Exchange : public Side {
 public:
  explicit Http2Exchange(std::shared_ptr<Http2Stream> stream = nullptr) : stream_(std::move(stream)) {}
  ~Http2Exchange() override {
    if (stream_) stream_->leave();
  }

  Task<std::string_view> read() override { return stream_->read(); }
  Fields trailers() override { return stream_->trailers(); }
  Task<> write(std::string_view piece) override { return stream_->write(piece); }
  void end(const Fields& trailers) override { stream_->end(trailers); }

 protected:
  std::shared_ptr<Http2Stream> stream_;
};

class Http2Downstream : public Http2Exchange<Downstream> {
 public:
  using Http2Exchange::Http2Exchange;

  Task<RequestHead> read_head() override {
    Http2Stream::Block block = co_await stream_->read_block();
    if (block.is_too_large())
      throw Refusal(431, audit::Reason::malformed, "malformed HTTP: the headers are longer than 64 KiB");
    if (stream_->is_surplus()) {
      throw Refusal(503, audit::Reason::busy,
                    fmt::format("{} HTTP/2 requests are under way already; make fewer at once",
                                with_commas(Http2Stream::kMostAccepted)));
    }
    const Fields& fields = block.fields;
    RequestHead head;
    head.method = fields.get(":method");
    head.target = fields.get(":path");
    head.authority = fields.get(fields.count(":authority") > 0 ? ":authority" : "host");
    if (fields.count("host") > 0 &&
        !is_same_authority(fields.get("host"), head.authority, fields.get(":scheme"))) {
      throw Refusal(400, audit::Reason::malformed,
                    "malformed HTTP: :authority and Host name different servers");
    }
    take_fields(std::move(block), head);
    head.fields.remove_hop_by_hop_of_request();
    join_cookies(head.fields);
    co_return head;
  }

  void send_head(const ResponseHead& head) override {
    Fields fields;
    fields.add(":status", std::to_string(head.status));
    append_headers(head, fields);
    stream_->respond(fields, head.is_interim(), head.has_body);
  }

  std::string_view protocol() const override { return "h2"; }
};

Task<> serve_stream(std::shared_ptr<Http2Stream> stream, const RequestHandler& handle) {
  Http2Downstream exchange(stream);
  co_await either(handle(exchange), stream->abandoned());
}

}  // namespace

Task<> serve_http2(Connection& connection, const RequestHandler& handle) {
  TaskGroup requests;
  Http2Session session(connection, [&](std::shared_ptr<Http2Stream> stream) {
    requests.spawn(serve_stream(std::move(stream), handle));
  });
  co_await session.run();
  co_await connection.linger();
}

class Http2Client::Request : public Http2Exchange<Upstream> {
 public:
  explicit Request(std::shared_ptr<Http2Client> client) : client_(std::move(client)) {}

  void send_head(const RequestHead& head) override {
    method_ = head.method;
    Fields fields;
    fields.add(":method", head.method);
    fields.add(":scheme", client_->connection_->tls() ? "https" : "http");
    fields.add(":authority", head.authority);
    fields.add(":path", head.target);
    append_headers(head, fields);
    stream_ = client_->session_.request(fields, head.has_body);
  }

  Task<ResponseHead> read_head() override {
    Http2Stream::Block block = co_await stream_->read_block();
    if (block.is_too_large()) fail("the headers of its answer are longer than 64 KiB");
    ResponseHead head;
    head.status = static_cast<int>(parse_number(block.fields.get(":status")).value_or(0));
    if (head.status < 100) fail("the status of its answer is not valid");
    take_fields(std::move(block), head);
    head.fields.remove_hop_by_hop();
    // HTTP/1.1 can say "no body" only with a length.
    if (!response_has_body(method_, head.status)) {
      head.has_body = false;
    } else if (!head.has_body) {
      head.length = 0;
    }
    co_return head;
  }

 private:
  std::shared_ptr<Http2Client> client_;
  std::string method_;
};

Http2Client::Http2Client(std::unique_ptr<Connection> connection)
    : connection_(std::move(connection)), session_(*connection_, nullptr), running_(session_.run()) {
  running_.start();
}

std::unique_ptr<Upstream> Http2Client::open() {
  return std::make_unique<Request>(shared_from_this());
}

}  // namespace escrow::netproxy
