#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "netproxy/http/message.h"

// HTTP/1.1's syntax (RFC 9112), with none of the leniency that the RFC permits: whatever two servers could
// read in two ways is thrown as a `Refusal` with status 400, or for its size 414 or 431. No I/O.
namespace escrow::netproxy {

// How a message's end is found.
class BodyDecoder {
 public:
  enum class Framing { length, chunked, until_close };

  BodyDecoder() = default;  // no body
  explicit BodyDecoder(Framing framing, uint64_t length = 0);

  // For chunks. What the head's Connection field names is dropped from the trailers too.
  static BodyDecoder chunks_after(const Fields& head);

  // Takes bytes off the front of `input`, and returns the next piece of the body, which points into it.
  // Empty when the body is done or more input is needed.
  std::string_view decode(std::string_view& input);

  bool done() const { return state_ == State::done; }
  Framing framing() const { return framing_; }
  const Fields& trailers() const { return trailers_; }

 private:
  enum class State { data, chunk_size, chunk_end, trailers, done };

  bool take_line(std::string_view& input);

  Framing framing_ = Framing::length;
  State state_ = State::done;
  uint64_t left_ = 0;
  size_t trailer_bytes_ = 0;
  Fields trailers_;
  Fields connection_;  // the head's fields of that name
};

template <typename Kind>
struct Parsed {
  Kind head;
  BodyDecoder body;
  bool is_http10 = false;
  bool keep_alive = false;
};

// The size of the head that starts `input`, with its empty line; nothing if it is not all there yet.
// The first `searched` bytes are known to hold no end.
std::optional<size_t> head_size(std::string_view input, size_t searched = 0);

Parsed<RequestHead> parse_request(std::string_view head);
Parsed<ResponseHead> parse_response(std::string_view head, std::string_view method);

// Whether the first bytes of a connection could start a request, or the empty lines before one.
bool looks_like_http(std::string_view start);

}  // namespace escrow::netproxy
