#include "shim/views/ports.h"

#include <fmt/format.h>

#include <algorithm>

namespace escrow::views {
namespace {

using rules::PublishedPort;

std::string url_of(const PublishedPort& port) {
  return fmt::format("http://localhost:{}", port.host);
}

std::string publish_command(const session::Session& session, uint16_t port) {
  return fmt::format("escrow allow -s {} --publish {}", session.name(), port);
}

const PublishedPort* publication_of(const supervisor::LiveStatus& status, uint16_t port) {
  const auto found = std::ranges::find(status.published, port, &PublishedPort::inside);
  return found == status.published.end() ? nullptr : &*found;
}

}  // namespace

std::string published_text(const PublishedPort& port) {
  return fmt::format("port {} is at {}", port.inside, url_of(port));
}

std::vector<JsonObject> listening_json(const session::Session& session,
                                       const supervisor::LiveStatus& status) {
  std::vector<JsonObject> objects;
  for (const uint16_t port : status.listening) {
    JsonObject& json = objects.emplace_back().number("port", port);
    if (const PublishedPort* published = publication_of(status, port)) {
      json.number("host_port", published->host).text("url", url_of(*published));
    } else {
      json.text("fix", publish_command(session, port));
    }
  }
  return objects;
}

std::vector<JsonObject> published_json(const supervisor::LiveStatus& status) {
  std::vector<JsonObject> objects;
  for (const PublishedPort& port : status.published)
    objects.emplace_back().number("port", port.inside).number("host_port", port.host);
  return objects;
}

std::vector<std::string> port_lines(const session::Session& session, const supervisor::LiveStatus& status) {
  std::vector<std::string> lines;
  for (const PublishedPort& port : status.published) {
    const bool listens = std::ranges::count(status.listening, port.inside) > 0;
    lines.push_back(published_text(port) + (listens ? ", listening" : "; nothing listens on it yet"));
  }
  for (const uint16_t port : status.listening) {
    if (publication_of(status, port) == nullptr)
      lines.push_back(
          fmt::format("port {} is listening; to reach it: {}", port, publish_command(session, port)));
  }
  return lines;
}

}  // namespace escrow::views
