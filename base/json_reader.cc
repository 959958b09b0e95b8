#include "audit/record.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace escrow::audit {
namespace {

// Cuts a line into its values. A JSON library takes several times as long over a million events, so it gets
// only the texts that have escapes.
class Scanner {
 public:
  Scanner(std::string_view line, size_t start) : line_(line), rest_(line.substr(start)) {}

  bool take(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void require(char expected) {
    if (!take(expected)) refuse();
  }

  std::string value() {
    if (!rest_.starts_with('"')) {
      const auto* end = std::ranges::find_if(rest_, [](char c) { return c == ',' || c == ']' || c == '}'; });
      if (end == rest_.begin()) refuse();
      return std::string(cut(end - rest_.begin()));
    }
    size_t end = rest_.find('"', 1);
    if (end == std::string_view::npos) refuse();
    if (rest_.substr(0, end).find('\\') == std::string_view::npos)
      return std::string(cut(end + 1).substr(1, end - 1));
    for (end = 1; end < rest_.size() && rest_[end] != '"';) end += rest_[end] == '\\' ? 2 : 1;
    const auto text = nlohmann::json::parse(cut(end + 1), nullptr, false);
    if (!text.is_string()) refuse();
    return unescape_bytes(text.get_ref<const std::string&>());
  }

 private:
  std::string_view cut(size_t size) {
    const std::string_view piece = rest_.substr(0, size);
    rest_.remove_prefix(piece.size());
    return piece;
  }

  [[noreturn]] void refuse() const {
    fail("the log holds a line that is not an event: {}", line_.substr(0, 80));
  }

  std::string_view line_;
  std::string_view rest_;
};

constexpr size_t kUsualFields = 20;

}  // namespace

Record::Record(std::string_view line) {
  Scanner scanner(line, 0);
  scanner.require('{');
  fields_.reserve(kUsualFields);
  for (bool more = true; more; more = scanner.take(',')) {
    Field& field = fields_.emplace_back(Field{scanner.value()});
    scanner.require(':');
    if (!scanner.take('[')) {
      field.values.push_back(scanner.value());
      continue;
    }
    while (!scanner.take(']')) {
      if (!field.values.empty()) scanner.require(',');
      field.values.push_back(scanner.value());
    }
  }
  scanner.require('}');
}

// Inside a text every quote has a backslash before it, so no value can imitate a key.
std::string Record::text_in(std::string_view line, std::string_view key) {
  for (size_t at = line.find(key, 2); at != std::string_view::npos; at = line.find(key, at + 1)) {
    const bool starts_key = line[at - 1] == '"' && (line[at - 2] == ',' || line[at - 2] == '{');
    if (starts_key && line.substr(at + key.size()).starts_with("\":"))
      return Scanner(line, at + key.size() + 2).value();
  }
  return "";
}

// Only `seq` and `time` come before the type, so no value can imitate it.
std::string_view Record::type_of(std::string_view line) {
  constexpr std::string_view kKey = "\"type\":\"";
  const size_t key = line.find(kKey);
  if (key == std::string_view::npos) return {};
  line.remove_prefix(key + kKey.size());
  return line.substr(0, line.find('"'));
}

std::string_view Record::text(std::string_view key) const {
  const std::vector<std::string>& values = texts(key);
  return values.empty() ? std::string_view() : values.front();
}

uint64_t Record::number(std::string_view key) const {
  return parse_number(text(key)).value_or(0);
}

const std::vector<std::string>& Record::texts(std::string_view key) const {
  static const std::vector<std::string> none;
  const auto field = std::ranges::find(fields_, key, &Field::key);
  return field == fields_.end() ? none : field->values;
}

}  // namespace escrow::audit
