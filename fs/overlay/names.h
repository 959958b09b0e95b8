#pragma once

#include <string_view>

#include "fs/overlay/access.h"
#include "fs/overlay/state.h"

// The changes that a command can make to directories. Each is one record of the journal, checks what the
// system call of its name checks, and throws `Error` with that call's errno. The caller holds the mutex.
namespace escrow::fs {

// A name in a directory.
struct Place {
  Node& directory;
  std::string_view name;
};

// Null if there is none. `withheld` then says whether the rules are why.
Resolver::Child look_up(OverlayState& state, Place place);

// Makes a node of any type; `target` is for a symlink. A regular file comes with its `file` set if it is
// made `for_opening`.
Node& make_node(OverlayState& state, const Actor& actor, Place place, mode_t mode,
                std::string_view target = {}, bool for_opening = false);

void link_node(OverlayState& state, const Actor& actor, Node& node, Place place);
void remove_name(OverlayState& state, const Actor& actor, Place place, bool is_directory);

// `flags` are those of renameat2.
void rename_node(OverlayState& state, const Actor& actor, Place from, Place to, unsigned flags);

}  // namespace escrow::fs
