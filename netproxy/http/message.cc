#include "netproxy/http/message.h"

#include <algorithm>

#include "base/text.h"

namespace escrow::netproxy {
namespace {

constexpr std::string_view kHopByHop[] = {"connection", "content-length",   "host", "http2-settings",
                                          "keep-alive", "proxy-connection", "te",   "proxy-authorization",
                                          "upgrade",    "transfer-encoding"};

auto named(std::string_view name) {
  return [name](const Field& field) {
    return field.name.size() == name.size() && equal_ignoring_case(field.name, name);
  };
}

}  // namespace

void Fields::remove(std::string_view name) {
  erase(std::remove_if(begin(), end(), named(name)), end());
}

void Fields::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

size_t Fields::count(std::string_view name) const {
  return std::count_if(begin(), end(), named(name));
}

std::string_view Fields::get(std::string_view name) const {
  const auto found = std::find_if(begin(), end(), named(name));
  return found == end() ? std::string_view() : found->value;
}

std::vector<std::string> Fields::items(std::string_view name) const {
  std::vector<std::string> found;
  for (const Field& field : *this) {
    if (!named(name)(field)) continue;
    for (const std::string_view item : split(field.value, ',')) {
      if (!trim(item).empty()) found.push_back(lower(trim(item)));
    }
  }
  return found;
}

bool Fields::has_item(std::string_view name, std::string_view item) const {
  const std::vector<std::string> all = items(name);
  return std::ranges::find(all, item) != all.end();
}

void Fields::remove_hop_by_hop() {
  for (const std::string& name : items("connection")) remove(name);
  for (const std::string_view name : kHopByHop) remove(name);
}

void Fields::remove_hop_by_hop_of_request() {
  const bool takes_trailers = has_item("te", "trailers");
  remove_hop_by_hop();
  if (takes_trailers) add("te", "trailers");
}

bool response_has_body(std::string_view method, int status) {
  return method != "HEAD" && status >= 200 && status != 204 && status != 304;
}

bool is_same_authority(std::string_view one, std::string_view other, std::string_view scheme) {
  const std::string_view usual = equal_ignoring_case(scheme, "https") ? ":443" : ":80";
  for (std::string_view* each : {&one, &other}) {
    if (each->ends_with(usual)) each->remove_suffix(usual.size());
  }
  return equal_ignoring_case(one, other);
}

}  // namespace escrow::netproxy
