#include "session/control_connection.h"

#include <sys/socket.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace escrow::session {
namespace {

constexpr size_t kLargestControlMessage = 128 << 20;
constexpr size_t kControlChunk = 64 << 10;

std::string scalar_text(const nlohmann::json& value) {
  if (value.is_structured()) fail("a control message has a nested value");
  return value.is_string() ? unescape_bytes(value.get_ref<const std::string&>()) : value.dump();
}

}  // namespace

ControlMessage::ControlMessage(std::string_view line) {
  const auto object = nlohmann::json::parse(line, nullptr, false);
  if (!object.is_object()) fail("a control message is not a JSON object");
  for (const auto& [key, value] : object.items()) {
    std::vector<std::string>& values = fields_[key];
    for (const nlohmann::json& each : value) values.push_back(scalar_text(each));  // a scalar yields itself
  }
}

const std::string& ControlMessage::text(std::string_view key) const {
  static const std::string none;
  const std::vector<std::string>& values = texts(key);
  return values.empty() ? none : values.front();
}

uint64_t ControlMessage::number(std::string_view key) const {
  return parse_number(text(key)).value_or(0);
}

const std::vector<std::string>& ControlMessage::texts(std::string_view key) const {
  static const std::vector<std::string> none;
  const auto field = fields_.find(key);
  return field == fields_.end() ? none : field->second;
}

bool ControlConnection::send(const JsonObject& message, std::span<const Fd> fds) {
  const std::string line = message.str() + '\n';
  const MutexLock lock(send_mutex_);
  if (send_with_fds(fd(), line, fds)) return true;
  if (errno != EPIPE && errno != ECONNRESET) fail_errno("cannot write to the control socket");
  return false;
}

std::optional<ControlMessage> ControlConnection::receive() {
  std::string line;
  std::vector<Fd> fds;
  while (!line.ends_with('\n')) {
    const size_t start = line.size();
    if (start > kLargestControlMessage) throw system_failure(EMSGSIZE, "cannot read a control message");
    line.resize(start + kControlChunk);
    ssize_t size = uninterrupted([&] { return ::recv(fd(), &line[start], kControlChunk, MSG_PEEK); });
    if (size > 0) {
      const size_t end = std::string_view(&line[start], size).find('\n');
      size = receive_with_fds(fd(), {&line[start], end == std::string_view::npos ? size : end + 1}, fds);
    }
    if (size < 0 && errno != ECONNRESET) fail_errno("cannot read from the control socket");
    if (size <= 0) return std::nullopt;
    line.resize(start + size);
  }
  ControlMessage message(line);
  message.fds = std::move(fds);
  return message;
}

}  // namespace escrow::session
