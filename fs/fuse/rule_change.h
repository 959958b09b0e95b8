#pragma once

#include <vector>

#include "fs/overlay/inodes.h"
#include "rules/file_rules.h"

namespace escrow::fs {

// Replaces the rules of a mounted overlay, and returns what the kernel must forget. Needs the overlay's
// mutex.
std::vector<Invalidation> change_rules(Inodes& inodes, rules::FileRules rules);

}  // namespace escrow::fs
