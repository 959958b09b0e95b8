#pragma once

#include <optional>
#include <string_view>

#include "fs/overlay/snapshot.h"

// A file that the command has changed and then restored, as by `git checkout` or `git stash`, is no change,
// and must not go on hiding what the person does to it. So it is unstaged once the host's file has changed.
namespace escrow::fs {

struct OverlayState;

// The update that does so, if the staged entry `name`, which has a content, is such a file.
std::optional<Update> find_restored(const Snapshot& snapshot, const Node& directory, std::string_view name);

// Records that update, if there is one, and returns whether there was.
bool unstage_if_restored(OverlayState& state, Node& directory, std::string_view name);

void unstage_all_restored(OverlayState& state);

}  // namespace escrow::fs
