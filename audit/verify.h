#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "audit/log_block.h"
#include "audit/record.h"
#include "base/path.h"

namespace escrow::audit {

struct Verified {
  LogEnd end;
  uint64_t kept_events = 0;  // those that the kept hash vouches for
};

struct VerifyOptions {
  bool is_growing = false;                   // a writer may be in the middle of a block
  std::string_view kept_hash;                // in hex, or the start of it: a head that the log once had
  std::function<void(const Record&)> visit;  // gets each event, up to any damage

  // The caller has read this many bytes, and met no `gap`. Only the hashes of those blocks are checked.
  off_t known = 0;
};

// Reads the whole log. Throws, saying what is wrong and where, unless it is as it was written.
Verified verify(const AbsolutePath& log, const VerifyOptions& options = {});

}  // namespace escrow::audit
