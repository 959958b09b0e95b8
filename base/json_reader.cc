#include "base/json_reader.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace escrow {
namespace {

constexpr size_t kUsualMembers = 24;

[[noreturn]] void refuse_json(std::string_view text) {
  fail("not the JSON that escrow writes: {}", text.substr(0, 80));
}

// Cuts a text into JSON values, without converting them.
class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text) : text_(text), rest_(text) {}

  bool take(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void require(char expected) {
    if (!take(expected)) refuse_json(text_);
  }

  // A string with its quotes, a number or a flag.
  std::string_view scalar() {
    if (!rest_.starts_with('"')) {
      const auto* end = std::ranges::find_if(rest_, [](char c) { return c == ',' || c == ']' || c == '}'; });
      if (end == rest_.begin()) refuse_json(text_);
      return cut(end - rest_.begin());
    }
    size_t end = rest_.find('"', 1);
    if (end != std::string_view::npos && rest_[end - 1] == '\\') {
      for (end = 1; end < rest_.size() && rest_[end] != '"';) end += rest_[end] == '\\' ? 2 : 1;
    }
    if (end >= rest_.size()) refuse_json(text_);
    return cut(end + 1);
  }

  // Calls `each` with a scalar, or with each one of a list. Returns the whole value.
  template <typename Each>
  std::string_view value(Each each) {
    const std::string_view start = rest_;
    if (take('[')) {
      for (bool first = true; !take(']'); first = false) {
        if (!first) require(',');
        each(scalar());
      }
    } else {
      each(scalar());
    }
    return start.substr(0, start.size() - rest_.size());
  }

 private:
  std::string_view cut(size_t size) {
    const std::string_view piece = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return piece;
  }

  std::string_view text_;
  std::string_view rest_;
};

std::string_view without_quotes(std::string_view scalar) {
  return scalar.starts_with('"') ? scalar.substr(1, scalar.size() - 2) : scalar;
}

std::string scalar_text(std::string_view scalar) {
  if (scalar.find('\\') == std::string_view::npos) return std::string(without_quotes(scalar));
  const auto text = nlohmann::json::parse(scalar, nullptr, false);
  if (!text.is_string()) refuse_json(scalar);
  return unescape_bytes(text.get_ref<const std::string&>());
}

}  // namespace

std::string FlatJson::Member::text() const {
  return scalar_text(raw);
}

std::vector<std::string> FlatJson::Member::texts() const {
  std::vector<std::string> values;
  Tokenizer(raw).value([&](std::string_view scalar) { values.push_back(scalar_text(scalar)); });
  return values;
}

uint64_t FlatJson::Member::number() const {
  return parse_number(raw).value_or(0);
}

FlatJson::FlatJson(std::string_view text) {
  Tokenizer tokenizer(text);
  tokenizer.require('{');
  if (tokenizer.take('}')) return;
  members_.reserve(kUsualMembers);
  for (bool more = true; more; more = tokenizer.take(',')) {
    const std::string_view key = without_quotes(tokenizer.scalar());
    tokenizer.require(':');
    members_.push_back({key, tokenizer.value([](std::string_view) {})});
  }
  tokenizer.require('}');
}

const FlatJson::Member* FlatJson::find(std::string_view key) const {
  const auto member = std::ranges::find(members_, key, &Member::key);
  return member == members_.end() ? nullptr : &*member;
}

std::string FlatJson::text(std::string_view key) const {
  const Member* const member = find(key);
  return member ? member->text() : "";
}

std::vector<std::string> FlatJson::texts(std::string_view key) const {
  const Member* const member = find(key);
  return member ? member->texts() : std::vector<std::string>();
}

uint64_t FlatJson::number(std::string_view key) const {
  const Member* const member = find(key);
  return member ? member->number() : 0;
}

}  // namespace escrow
