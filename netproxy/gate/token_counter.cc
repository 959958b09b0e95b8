#include "netproxy/gate/token_counter.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kIncomplete = std::string_view::npos;
constexpr size_t kLargestObject = 16 << 10;
constexpr uint64_t kMostUnpacked = 64 << 20;
constexpr uint64_t kLargestCount = uint64_t{1} << 40;
constexpr std::string_view kSpace = " \t\r\n";

// Inside a string its closing quote would be escaped, so what a model says cannot pass for it.
constexpr std::string_view kStart = "\"usage";
constexpr std::string_view kEndings[] = {"\"", "Metadata\""};

// Ollama's own API has no usage object. Its counts follow this member of the last message.
constexpr std::string_view kOllamaStart = "\"total_duration\"";

constexpr uint64_t kBytesPerToken = 4;

enum class Part { input, output, total };

struct Count {
  std::string_view key;
  Part part;
};

// No vendor's reply has two of these for the same tokens.
constexpr auto kCounts = std::to_array<Count>({
    {"input_tokens", Part::input},
    {"cache_creation_input_tokens", Part::input},
    {"cache_read_input_tokens", Part::input},
    {"output_tokens", Part::output},
    {"prompt_tokens", Part::input},
    {"completion_tokens", Part::output},
    {"total_tokens", Part::total},
    {"promptTokenCount", Part::input},
    {"toolUsePromptTokenCount", Part::input},
    {"candidatesTokenCount", Part::output},
    {"thoughtsTokenCount", Part::output},
    {"totalTokenCount", Part::total},
    {"prompt_eval_count", Part::input},
    {"eval_count", Part::output},
});

// Where the object opens, in text that follows `kStart`; 0 if it is not followed by one.
size_t find_opening(std::string_view text) {
  for (const std::string_view ending : kEndings) {
    if (ending.starts_with(text)) return kIncomplete;
    if (!text.starts_with(ending)) continue;
    const size_t colon = text.find_first_not_of(kSpace, ending.size());
    if (colon == kIncomplete) return kIncomplete;
    if (text[colon] != ':') return 0;
    const size_t brace = text.find_first_not_of(kSpace, colon + 1);
    return brace == kIncomplete || text[brace] == '{' ? brace : 0;
  }
  return 0;
}

}  // namespace

void TokenCounter::start(const RequestHead& request, const ResponseHead& response) {
  const std::string type = lower(response.fields.get("content-type"));
  const std::optional<Coding> coding = coding_of(response.fields);
  is_watching_ =
      request.method == "POST" && coding &&
      (type.empty() || type.starts_with("text/event-stream") || type.find("json") != std::string::npos);
  is_ollama_ = request.path().ends_with("/api/chat") || request.path().ends_with("/api/generate");
  may_lack_usage_ = is_watching_ && response.status == 200 && type.starts_with("text/event-stream") &&
                    request.path().ends_with("/completions");
  if (is_watching_ && coding && coding != Coding::identity) decompressor_ = Decompressor::make(*coding);
}

void TokenCounter::observe(std::string_view piece) {
  if (!is_watching_) return;
  if (!decompressor_) return scan(piece);
  try {
    for (std::string_view plain; is_watching_ && !(plain = decompressor_->expand(piece)).empty();) {
      scan(plain);
      unpacked_ += plain.size();
      is_watching_ = unpacked_ < kMostUnpacked;
    }
  } catch (const Error&) {
    is_watching_ = false;
  }
}

void TokenCounter::finish(uint64_t request_size) {
  // An event is a line of data and an empty line, and holds about one token.
  if (may_lack_usage_ && reported_.total() == 0) report_({request_size / kBytesPerToken, lines_ / 2});
}

void TokenCounter::observe_message(std::string_view piece, bool is_final) {
  scan(piece);
  if (!is_final) return;
  unread_.clear();
  highest_ = {};
  reported_ = {};
}

void TokenCounter::scan(std::string_view text) {
  const std::string_view start = is_ollama_ ? kOllamaStart : kStart;
  if (may_lack_usage_) lines_ += std::ranges::count(text, '\n');
  unread_ += text;
  std::string_view rest = unread_;
  for (;;) {
    const void* const found = ::memmem(rest.data(), rest.size(), start.data(), start.size());
    if (!found) {
      rest.remove_prefix(rest.size() - std::min(rest.size(), start.size() - 1));
      break;
    }
    rest.remove_prefix(static_cast<const char*>(found) - rest.data());
    const std::string_view after = rest.substr(start.size(), kLargestObject);
    const size_t size = read_object(after);
    if (size == kIncomplete && after.size() < kLargestObject) break;
    rest.remove_prefix(start.size() + (size == kIncomplete ? after.size() : size));
  }
  unread_.erase(0, unread_.size() - rest.size());
}

// Returns how much of `text` it has dealt with. Only the object's own members count: those of the objects
// inside it are parts of them.
size_t TokenCounter::read_object(std::string_view text) {
  const size_t opening = is_ollama_ ? 0 : find_opening(text);
  if (!is_ollama_ && (opening == 0 || opening == kIncomplete)) return opening;
  std::string_view key;
  int depth = is_ollama_ ? 1 : 0;
  for (size_t at = opening; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      const size_t start = ++at;
      while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
      key = text.substr(start, at - start);
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      publish();
      return at;
    } else if (c == ':' && depth == 1) {
      const std::string_view value = text.substr(at + 1, text.find_first_of(",}", at) - at - 1);
      const auto count = std::ranges::find(kCounts, key, &Count::key);
      if (count == kCounts.end()) continue;
      uint64_t& highest = highest_.at(count - kCounts.begin());
      highest = std::max(highest, std::min(parse_number(trim(value)).value_or(0), kLargestCount));
    }
  }
  return kIncomplete;
}

void TokenCounter::publish() {
  ModelTokens now;
  uint64_t total = 0;
  for (size_t i = 0; i < kCounts.size(); ++i) {
    const Part part = kCounts[i].part;
    (part == Part::input ? now.input : part == Part::output ? now.output : total) += highest_.at(i);
  }
  // What a total has beyond the known parts is taken for output.
  now.output = std::max({now.output, reported_.output, total - std::min(total, now.input)});
  if (now.total() > reported_.total()) report_({now.input - reported_.input, now.output - reported_.output});
  reported_ = now;
}

}  // namespace escrow::netproxy
