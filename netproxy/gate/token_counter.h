#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "netproxy/http/coding.h"
#include "netproxy/log/traffic.h"

namespace escrow::netproxy {

// Finds the usage objects of Anthropic's, OpenAI's, Gemini's and Ollama's replies as they pass, whole or
// streamed, in pieces cut anywhere. It keeps no more of a reply than one such object, and never throws for
// its contents.
class TokenCounter {
 public:
  // `report` hears of each increase.
  explicit TokenCounter(std::function<void(const ModelTokens&)> report) : report_(std::move(report)) {}

  // `observe` ignores a response that cannot be a model's.
  void start(const RequestHead& request, const ResponseHead& response);
  void observe(std::string_view piece);

  // Call it when the response has ended or been cut. A stream of chat completions gives its usage only if the
  // client asks for it. One that gave none is estimated from the size of its request and from its events.
  void finish(uint64_t request_size);

  // For WebSocket messages. Each one with a usage object counts as a separate reply.
  void observe_message(std::string_view piece, bool is_final);

 private:
  void scan(std::string_view text);
  size_t read_object(std::string_view text);
  void publish();

  std::function<void(const ModelTokens&)> report_;
  bool is_watching_ = false;
  bool is_ollama_ = false;
  bool may_lack_usage_ = false;
  uint64_t lines_ = 0;
  std::unique_ptr<Decompressor> decompressor_;
  uint64_t unpacked_ = 0;
  std::string unread_;
  std::array<uint64_t, 14> highest_ = {};  // of each field: a stream repeats them as running totals
  ModelTokens reported_;
};

}  // namespace escrow::netproxy
