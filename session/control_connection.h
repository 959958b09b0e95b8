#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/json_writer.h"
#include "base/mutex.h"

// The wire format of the control socket: one flat JSON object on each line, with descriptors attached.
// docs/sessions.md describes the protocol.
namespace escrow::session {

// A message as it was received. A key that it lacks reads as empty, 0 or false.
class ControlMessage {
 public:
  // Throws unless `line` is a JSON object whose values are texts, numbers, flags or lists of those.
  explicit ControlMessage(std::string_view line);

  bool has(std::string_view key) const { return fields_.contains(key); }
  const std::string& text(std::string_view key) const;
  uint64_t number(std::string_view key) const;
  bool flag(std::string_view key) const { return text(key) == "true"; }
  const std::vector<std::string>& texts(std::string_view key) const;

  std::vector<Fd> fds;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> fields_;
};

class ControlConnection {
 public:
  explicit ControlConnection(Fd socket) : socket_(std::move(socket)) {}

  // Safe from any thread. Returns false if the other end has hung up. The descriptors stay the caller's.
  bool send(const JsonObject& message, std::span<const Fd> fds = {});

  // Waits for the next message. Returns nothing once the other end has hung up, even within a message.
  // It never reads ahead, so `fd` can be polled. For one thread at a time.
  std::optional<ControlMessage> receive();

  int fd() const { return socket_.get(); }

 private:
  const Fd socket_;
  Mutex send_mutex_;  // keeps the bytes of one message together
};

}  // namespace escrow::session
