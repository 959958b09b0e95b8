#include "review/history/contacts.h"

#include <fmt/format.h>

namespace escrow::review {
namespace {

std::string key_of(const Contact& contact) {
  const audit::Record& event = contact.event;
  if (contact.is_request()) return std::string(event.text("id"));
  return fmt::format("{} {}", contact.place(), event.text("pid"));
}

// Its requests speak for such a connection.
bool is_for_requests(const audit::Record& connection) {
  const std::string_view protocol = connection.text("protocol");
  return protocol == "https" || protocol == "http" || (protocol == "tls" && !connection.denied());
}

}  // namespace

std::string Contact::place() const {
  const bool is_plain = event.text("scheme") == "http";
  std::string text = is_plain ? "http://" : "";
  host().find(':') == std::string_view::npos ? text.append(host())
                                             : text.append("[").append(host()).append("]");
  const uint64_t port = event.number("port");
  const bool is_usual = is_request() && port == (is_plain ? 80 : 443);
  return is_usual || port == 0 ? text : fmt::format("{}:{}", text, port);
}

bool Contacts::needs(std::string_view type) {
  return type.starts_with("request") || type.starts_with("connect") || type == "run";
}

void Contacts::add(audit::Record event) {
  const std::string_view type = event.text("type");
  if (type == "run") return finish();
  Contact contact = {event, from_log_time(event.text("time"))};
  std::string key = key_of(contact);
  if (type.ends_with("_start")) {
    started_.emplace(std::move(key), std::move(event));
    return;
  }
  if (const auto start = started_.lower_bound(key); start != started_.end() && start->first == key) {
    contact.started = from_log_time(start->second.text("time"));
    started_.erase(start);
  }
  if (contact.is_request() || !is_for_requests(event)) take_(contact);
}

void Contacts::finish() {
  std::map<uint64_t, const audit::Record*> in_order;
  for (const auto& [key, event] : started_) in_order[event.number("seq")] = &event;
  for (const auto& [seq, event] : in_order) take_({*event, from_log_time(event->text("time")), false});
  started_.clear();
}

}  // namespace escrow::review
