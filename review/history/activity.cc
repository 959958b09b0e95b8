#include "review/history/activity.h"

#include "base/error.h"
#include "base/text.h"
#include "session/workspace.h"
#include "shim/views/event_text.h"

namespace escrow::review {
namespace {

constexpr size_t kMostMoments = 20'000;
constexpr size_t kMostLines = 20;
constexpr size_t kEventsAtOnce = 20'000;

// Its type and all its keys.
std::string spelled_out(const audit::Record& event) {
  std::string text(event.text("type"));
  for (const auto& [key, values] : event.fields()) {
    if (key != "seq" && key != "time" && key != "type" && !values.empty())
      text += fmt::format("  {}={}", key, join(values, ","));
  }
  return text;
}

}  // namespace

bool Activity::read_on() {
  if (!reader_) reader_.emplace(log_);
  for (size_t count = 0; count < kEventsAtOnce; ++count) {
    const std::optional<std::string_view> line = reader_->next();
    if (!line) return false;
    const std::string_view type = audit::Record::type_of(*line);
    if (type != "read" && type != "dns" && !type.ends_with("_start")) add(audit::Record(*line));
  }
  return true;
}

void Activity::add(const audit::Record& event) {
  const std::string_view type = event.text("type");
  if (type == "write" || type == "create" || type == "delete" || type == "rename" || type == "chmod") {
    add_write(event);
  } else if (type == "request" || type == "connect") {
    add_traffic(event);
  } else if (type == "exec") {
    add_moment(event, "command", views::command_line(event));
  } else {
    add_moment(event, "session", type == "run" ? "run " + views::command_line(event) : spelled_out(event));
  }
}

void Activity::add_write(const audit::Record& event) {
  const auto name = [&](std::string_view key) {
    const std::string_view path = event.text(key);
    return path.starts_with('/') ? session::name_in(workspace_, AbsolutePath(path)) : std::string(path);
  };
  std::string text = fmt::format("{} {}", event.text("type"), name("path"));
  if (!event.text("to").empty()) text += " -> " + name("to");
  const bool is_repeat =
      std::exchange(last_written_, event.text("path")) == event.text("path") && event.text("type") == "write";
  Moment* const last = moments_.empty() ? nullptr : &moments_.back();
  if (last == nullptr || last->lane != "write" ||
      last->program != views::program_name(event.text("program")) || last->denied != event.denied())
    return add_moment(event, "write", std::move(text));
  if (!is_repeat && ++last->count <= kMostLines) last->lines.push_back(std::move(text));
}

void Activity::add_traffic(const audit::Record& event) {
  const bool is_request = event.text("type") == "request";
  const std::string_view protocol = event.text("protocol");
  // Its requests speak for such a connection.
  if (!is_request && (protocol == "https" || protocol == "http")) return;
  const std::string place = views::place_of(event);
  Host& host = hosts_[place];
  if (event.text("decision") != "hold") ++(event.denied() ? host.denied : host.allowed);
  host.sent += event.number("sent");
  host.received += event.number("received");
  std::string text =
      fmt::format("{} {}{}", is_request ? event.text("method") : "connect", place, event.text("path"));
  if (event.number("status") != 0) text += fmt::format("  {}", event.number("status"));
  if (event.text("decision") == "hold") text += "  held";
  if (!event.text("fix").empty()) text += fmt::format("  (to allow: {})", event.text("fix"));
  add_moment(event, "request", std::move(text));
}

void Activity::add_moment(const audit::Record& event, std::string_view lane, std::string text) {
  moments_.push_back({std::string(event.text("time")),
                      lane,
                      std::string(views::program_name(event.text("program"))),
                      {std::move(text)},
                      1,
                      event.denied()});
  if (moments_.size() <= kMostMoments) return;
  moments_.pop_front();
  ++forgotten_;
}

}  // namespace escrow::review
