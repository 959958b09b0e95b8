#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fs/overlay/overlay.h"
#include "session/observer.h"
#include "session/session.h"

namespace escrow::review {

std::vector<fs::Checkpoint> list_checkpoints(const session::Session& session, session::Observer& observer);

// Makes a checkpoint, through the supervisor if the session is running. Returns its name, which is a number
// if `name` is empty.
std::string checkpoint(const session::Session& session, std::string_view name, session::Observer& observer);

// Drops a checkpoint, and frees the contents that only it needed.
void delete_checkpoint(const session::Session& session, std::string_view name, session::Observer& observer);

struct RewindResult {
  std::string session;
  std::string checkpoint;
  std::optional<std::string> saved;  // the new checkpoint of the state before the rewind, if that had none
};

RewindResult rewind(const session::Session& session, std::string_view name, session::Observer& observer);

}  // namespace escrow::review
