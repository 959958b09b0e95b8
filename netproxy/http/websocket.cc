#include "netproxy/http/websocket.h"

#include <utility>

#include "base/digest.h"
#include "netproxy/http/message.h"

namespace escrow::netproxy {
namespace {

constexpr uint8_t kFinal = 0x80;
constexpr uint8_t kMasked = 0x80;
constexpr uint8_t kLongestInline = 125;
constexpr uint8_t kSizeInTwoBytes = 126;
constexpr uint8_t kSizeInEightBytes = 127;
constexpr size_t kMaskSize = 4;

size_t size_width(uint8_t second_byte) {
  const uint8_t size = second_byte & 0x7f;
  return size == kSizeInEightBytes ? 8 : size == kSizeInTwoBytes ? 2 : 0;
}

// `position` is that of the first of `bytes` in its frame.
void append_masked(std::string& output, std::string_view bytes, std::string_view mask, uint64_t position) {
  const size_t start = output.size();
  output += bytes;
  for (size_t i = 0; !mask.empty() && i < bytes.size(); ++i)
    output[start + i] ^= mask[(position + i) % kMaskSize];
}

}  // namespace

std::string WebSocketFrame::encode(bool masked) const {
  const size_t size = payload.size();
  const uint8_t marker = size <= kLongestInline ? size
                         : size <= UINT16_MAX   ? kSizeInTwoBytes
                                                : kSizeInEightBytes;
  std::string bytes = {static_cast<char>((is_final ? kFinal : 0) | opcode),
                       static_cast<char>((masked ? kMasked : 0) | marker)};
  for (size_t i = size_width(marker); i-- > 0;) bytes += static_cast<char>(uint64_t{size} >> (8 * i));
  const std::string mask = masked ? random_bytes(kMaskSize) : "";
  append_masked(bytes += mask, payload, mask, 0);
  return bytes;
}

void WebSocketDecoder::require(bool holds, const char* complaint) const {
  if (holds) return;
  if (from_client_)
    throw Refusal(400, audit::Reason::malformed, fmt::format("a WebSocket frame {}", complaint));
  throw Refusal(502, audit::Reason::upstream, fmt::format("a WebSocket frame from the server {}", complaint));
}

bool WebSocketDecoder::take_header(std::string_view& input) {
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(header_[at]); };
  while (header_.size() < 2 ||
         header_.size() < 2 + size_width(byte(1)) + (byte(1) & kMasked ? kMaskSize : 0)) {
    if (input.empty()) return false;
    header_ += input.front();
    input.remove_prefix(1);
  }
  const size_t width = size_width(byte(1));
  size_ = width == 0 ? byte(1) & 0x7f : 0;
  for (size_t i = 0; i < width; ++i) size_ = size_ << 8 | byte(2 + i);
  mask_ = header_.substr(2 + width);
  frame_ = {static_cast<WebSocketFrame::Opcode>(byte(0) & 0x7f), (byte(0) & kFinal) != 0};

  // The reserved bits count as part of the opcode: a compressed frame could not be searched.
  const bool is_valid =
      frame_.is_control()
          ? frame_.opcode <= WebSocketFrame::pong && frame_.is_final && size_ <= kLongestInline
          : frame_.opcode <= WebSocketFrame::binary &&
                in_message_ == (frame_.opcode == WebSocketFrame::continuation);
  require(is_valid && size_ <= INT64_MAX, "is malformed");
  require(mask_.empty() != from_client_, from_client_ ? "is not masked" : "is masked");
  if (!frame_.is_control()) in_message_ = !frame_.is_final;
  header_.clear();
  taken_ = 0;
  return true;
}

std::optional<WebSocketFrame> WebSocketDecoder::decode(std::string_view& input) {
  if (!in_payload_ && !take_header(input)) return std::nullopt;
  const std::string_view piece =
      input.substr(0, std::min<uint64_t>(size_ - taken_, kMaxFragment - frame_.payload.size()));
  append_masked(frame_.payload, piece, mask_, taken_);
  input.remove_prefix(piece.size());
  taken_ += piece.size();
  in_payload_ = taken_ < size_;
  if (in_payload_ && frame_.payload.size() < kMaxFragment) return std::nullopt;

  WebSocketFrame done = std::exchange(frame_, {WebSocketFrame::continuation, frame_.is_final});
  done.is_final = done.is_final && !in_payload_;
  return done;
}

}  // namespace escrow::netproxy
