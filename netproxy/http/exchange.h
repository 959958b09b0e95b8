#pragma once

#include <functional>
#include <string_view>

#include "netproxy/http/message.h"
#include "netproxy/io/task.h"

// One request and its response, as either HTTP version presents them. Destroying an exchange that is not
// complete aborts it on the wire, which is how a cancellation or a failure is passed on.
namespace escrow::netproxy {

class Body {
 public:
  virtual ~Body() = default;

  // The next piece, valid until the next call; empty at the end. A cancelled call loses nothing.
  virtual Task<std::string_view> read() = 0;
};

// One task may read while another writes. After a 101, both carry the raw bytes of the connection.
class Exchange : public Body {
 public:
  // The peer's, once `read` has reached the end.
  virtual Fields trailers() = 0;

  // Returns when there is room for more.
  virtual Task<> write(std::string_view piece) = 0;

  // Completes our message, whether or not it has a body.
  virtual void end(const Fields& trailers) = 0;
};

// The exchange with the command. A request that is malformed, in head or body, is thrown as a `Refusal`.
class Downstream : public Exchange {
 public:
  virtual Task<RequestHead> read_head() = 0;
  virtual void send_head(const ResponseHead& head) = 0;  // any interim ones, then the final one
  virtual std::string_view protocol() const = 0;

  // Whether this is a held request that the person has released.
  virtual bool is_replay() const { return false; }

  // The response that follows is the proxy's own.
  virtual void note_refusal(const Refusal& /*refusal*/) {}
};

// The exchange with a server.
class Upstream : public Exchange {
 public:
  virtual void send_head(const RequestHead& head) = 0;
  virtual Task<ResponseHead> read_head() = 0;  // any interim ones, then the final one
};

// The connection ended before any of the response came.
class Unanswered : public Error {
 public:
  using Error::Error;

  // As far as the server has said.
  bool is_unprocessed = false;
  bool needs_http1 = false;
};

using RequestHandler = std::function<Task<>(Downstream&)>;

}  // namespace escrow::netproxy
