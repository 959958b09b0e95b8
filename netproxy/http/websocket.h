#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// WebSocket's frames (RFC 6455), without extensions. No I/O.
namespace escrow::netproxy {

struct WebSocketFrame {
  enum Opcode : uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

  Opcode opcode = continuation;
  bool is_final = true;
  std::string payload;

  bool is_control() const { return opcode >= close; }

  // A client must mask what it sends, and a server must not.
  std::string encode(bool masked) const;
};

class WebSocketDecoder {
 public:
  // A longer frame comes out as several fragments, so that memory stays bounded.
  static constexpr size_t kMaxFragment = 1 << 20;

  // Only a client's frames are masked.
  explicit WebSocketDecoder(bool from_client) : from_client_(from_client) {}

  // The memory that it holds for a frame which has not all arrived.
  size_t held() const { return frame_.payload.size(); }

  // Takes bytes off the front of `input`. Nothing once it is used up. A breach of the RFC is thrown as a
  // `Refusal`, with the reason `malformed` from a client and `upstream` from a server.
  std::optional<WebSocketFrame> decode(std::string_view& input);

 private:
  void require(bool holds, const char* complaint) const;
  bool take_header(std::string_view& input);

  bool from_client_;
  std::string header_;
  bool in_payload_ = false;
  bool in_message_ = false;
  WebSocketFrame frame_;
  uint64_t size_ = 0;
  uint64_t taken_ = 0;
  std::string mask_;
};

}  // namespace escrow::netproxy
