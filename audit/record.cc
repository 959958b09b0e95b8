#include "audit/record.h"

#include "audit/encoding.h"
#include "base/text.h"

namespace escrow::audit {
namespace {

// What stands between `key` and the next `end`. A line starts with `seq`, `time`, `type` and `decision`, in
// this order, so none of the agent's text comes before these keys and can imitate them.
std::string_view leading_value(std::string_view line, std::string_view key, char end) {
  const size_t at = line.find(key);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + key.size());
  return line.substr(0, line.find(end));
}

}  // namespace

Record::Record(std::string_view line)
    : line_(line), type_name_(leading_value(line, R"("type":")", '"')), type_(type_named(type_name_)) {}

uint64_t Record::seq() const {
  return parse_number(leading_value(line_, R"("seq":)", ',')).value_or(0);
}

Milliseconds Record::time() const {
  return from_log_time(leading_value(line_, R"("time":")", '"'));
}

bool Record::is_denied() const {
  if (type_name_.empty()) return false;
  return line_.substr(type_name_.end() - line_.begin()).starts_with(R"(","decision":"deny")");
}

// It follows `decision`.
uint64_t Record::request_id() const {
  return parse_number(leading_value(line_, R"("id":)", ',')).value_or(0);
}

// It follows `decision` too.
std::optional<std::string_view> Record::plain_path() const {
  const std::string_view path = leading_value(line_, R"("path":")", '"');
  return path.find('\\') == std::string_view::npos ? std::optional(path) : std::nullopt;
}

std::string Record::path() const {
  const std::optional<std::string_view> plain = plain_path();
  return plain ? std::string(*plain) : as<FileEvent>().path;
}

Event Record::event() const {
  return decode(type_, FlatJson(line_));
}

std::optional<Usage> usage_in(const Record& record) {
  if (record.type() == Type::usage) return record.as<Usage>();
  if (record.type() != Type::request || record.line().find(R"("input_tokens":)") == std::string_view::npos)
    return std::nullopt;
  const auto request = record.as<Request>();
  if (request.replies > 0) return std::nullopt;
  return Usage{.id = request.id,
               .host = request.host,
               .port = request.port,
               .model = std::string(kUnknownModel),
               .tokens = {.input = request.input_tokens, .output = request.output_tokens}};
}

Subject subject_of(Event event) {
  Subject subject;
  std::visit(
      [&](auto& each) {
        if constexpr (requires { each.method; }) subject.method = std::move(each.method);
        if constexpr (requires { each.host; }) subject.host = std::move(each.host);
        if constexpr (requires { each.port; }) subject.port = each.port;
        if constexpr (requires { each.path; }) subject.path = std::move(each.path);
        if constexpr (requires { each.to; }) subject.to = std::move(each.to);
        if constexpr (requires { each.argv; }) subject.argv = std::move(each.argv);
        if constexpr (requires { each.process; }) subject.process = std::move(each.process);
      },
      event);
  return subject;
}

}  // namespace escrow::audit
