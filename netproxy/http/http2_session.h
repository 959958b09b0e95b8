#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "netproxy/http/message.h"
#include "netproxy/io/connection.h"

struct nghttp2_session;

namespace escrow::netproxy {

class Http2Session;

// One stream, shared by its session and its exchange. Either may go first.
class Http2Stream {
 public:
  // A block of headers, pseudo-headers included.
  struct Block {
    Fields fields;
    bool ends_stream = false;
    size_t size = 0;  // as RFC 9113 counts it. Fields beyond the limits are counted, and not kept

    bool is_too_large() const;
  };

  // Streams from the command, on all connections together.
  static constexpr size_t kMostAccepted = 2048;

  Http2Stream(Http2Session& session, int32_t id);
  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;
  ~Http2Stream();

  // Whether `kMostAccepted` were open when it came.
  bool is_surplus() const { return is_surplus_; }

  Task<Block> read_block();
  Task<std::string_view> read();
  Fields trailers();

  // A final head opens our half of the stream; an interim one leaves it be.
  void respond(const Fields& fields, bool is_interim, bool has_body);
  Task<> write(std::string_view piece);
  void end(const Fields& trailers);

  // The exchange is gone: resets the stream unless our message is complete, and drops what still arrives.
  void leave();

  // Ends if the peer resets the stream.
  Task<> abandoned();

 private:
  friend class Http2Session;

  [[noreturn]] void fail_closed() const;
  void resume_sending();
  void store(std::string_view bytes);
  void widen();

  Http2Session* session_;  // null once the stream is closed
  int32_t id_;
  bool is_accepted_;
  bool is_surplus_;
  std::optional<uint32_t> error_;  // that it was closed with; none if it ended with its connection
  bool peer_needs_http1_ = false;  // copied from the session when the stream closed
  Signal changed_;
  bool left_ = false;

  Block arriving_;
  std::deque<Block> blocks_;
  bool was_answered_ = false;
  std::deque<std::string> inbox_;  // in pieces
  uint64_t read_ = 0;
  size_t widened_by_ = 0;
  std::string piece_;  // what `read` last returned
  bool input_ended_ = false;

  std::string outbox_;
  size_t outbox_taken_ = 0;
  Fields trailers_out_;
  bool output_ended_ = false;
};

// nghttp2 on a connection, in either role. A stream's window opens only as its reader reads, so a slow
// reader slows its own sender and no other.
class Http2Session {
 public:
  using Accept = std::function<void(std::shared_ptr<Http2Stream>)>;

  // With `accept` it is a server, and calls that for each new request.
  Http2Session(Connection& connection, Accept accept);
  ~Http2Session();

  // Until the connection ends. Every stream is closed by then.
  Task<> run();

  bool can_request() const;
  bool is_idle() const { return streams_.empty(); }
  bool has_ended() const { return ended_; }
  std::shared_ptr<Http2Stream> request(const Fields& fields, bool has_body);

 private:
  friend class Http2Stream;
  struct Callbacks;

  Task<> receive();
  Task<> transmit();
  std::shared_ptr<Http2Stream> add(int32_t id);
  void close_stream(int32_t id, std::optional<uint32_t> error);
  void close_streams();
  nghttp2_session* get() const { return session_.get(); }

  Connection& connection_;
  Accept accept_;
  std::map<int32_t, std::shared_ptr<Http2Stream>> streams_;
  std::vector<std::shared_ptr<Http2Stream>> accepted_;
  Signal has_output_;
  bool ended_ = false;
  bool peer_needs_http1_ = false;  // the peer's GOAWAY had the code HTTP_1_1_REQUIRED
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
};

}  // namespace escrow::netproxy
