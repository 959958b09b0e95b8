#include "shim/views/event_text.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "review/history/times.h"

namespace escrow::views {
namespace {

using terminal::Style;

// These have a place of their own in the line. Any other key follows as KEY=VALUE.
constexpr auto kPlacedKeys =
    std::to_array<std::string_view>({"seq", "time", "type", "decision", "pid", "program", "method", "host",
                                     "address", "port", "path", "to", "argv"});

}  // namespace

std::string subject_of(const audit::Record& event) {
  std::vector<std::string> words;
  if (!event.text("method").empty()) words.emplace_back(event.text("method"));
  std::string place(event.text(event.text("host").empty() ? "address" : "host"));
  const uint64_t port = event.number("port");
  if (port != 0 && (port != 443 || event.text("method").empty())) place += fmt::format(":{}", port);
  place += event.text("path");
  if (!place.empty()) words.push_back(place);
  if (!event.text("to").empty()) words.push_back("-> " + std::string(event.text("to")));
  if (!event.texts("argv").empty()) words.push_back(command_line(event));
  return join(words, " ");
}

std::string kept_from_editor(const audit::Record& event) {
  const std::string_view reason = event.text("reason");
  if (reason == "call" && !event.text("method").empty()) return std::string(event.text("method"));
  if (reason == "login") return "a login in a terminal";
  if (reason == "size") return "a message that is too large";
  return reason == "ambiguous" ? "an ambiguous message" : "a line that is no message";
}

std::string details_of(const audit::Record& event) {
  std::string details;
  for (const audit::Record::Field& field : event.fields()) {
    if (field.values.empty() || std::ranges::count(kPlacedKeys, field.key) > 0) continue;
    if (field.key == "exchange" && field.values[0] == "false") continue;  // nearly every rename has it
    details.append(details.empty() ? "" : " ")
        .append(field.key)
        .append("=")
        .append(shell_word(join(field.values, ",")));
  }
  return details;
}

std::string event_text(const terminal::Output& out, const audit::Record& event) {
  std::string details = details_of(event);
  if (!details.empty()) details.insert(0, " ");
  if (event.number("pid") != 0)
    details += fmt::format(" [{} {}]", program_name(event.text("program")), event.number("pid"));
  return fmt::format("{} {} {}{}{}",
                     out.styled(Style::dim, review::to_local_time(review::from_log_time(event.text("time")))),
                     out.styled(Style::cyan, fmt::format("{:7}", event.text("type"))),
                     out.painted(Style::red, event.denied() ? "DENIED " : ""), printable(subject_of(event)),
                     out.styled(Style::dim, details));
}

std::string command_line(const audit::Record& event) {
  std::vector<std::string> words;
  for (const std::string& word : event.texts("argv")) words.push_back(shell_word(word));
  return join(words, " ");
}

std::string place_of(const audit::Record& event) {
  std::string host(event.text(event.text("host").empty() ? "address" : "host"));
  const uint64_t port = event.number("port");
  if (port == 443 || port == 0) return host;
  if (host.find(':') != std::string::npos) host = '[' + host + ']';
  return fmt::format("{}:{}", host, port);
}

std::string_view program_name(std::string_view program) {
  return program.substr(program.rfind('/') + 1);
}

}  // namespace escrow::views
