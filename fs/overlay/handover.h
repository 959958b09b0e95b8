#pragma once

#include <functional>

#include "fs/overlay/records.h"

// How another process changes an overlay that is being served. The server pauses: it answers no request, and
// leaves the journal alone. The other process changes the host's files and the journal just as it would with
// no server. Then the server adopts what the journal holds, and goes on.
namespace escrow::fs {

// What the command should make of a file whose bytes are others afterwards.
enum class Rewrite {
  replace,   // another file has taken its name, as after a discard or a rewind
  in_place,  // it is the same file, as when a commit has merged the person's edits into it
};

// The other process's side. The server's is `Overlay::lend`.
struct Lender {
  // Returns once the server has paused, with the first of the content numbers that this process may use.
  // With `freeze`, the present contents stay as they are after the pause too.
  std::function<ContentId(bool freeze)> pause;

  // Returns once the command sees the new state. Never throws.
  std::function<void(Rewrite)> resume;
};

}  // namespace escrow::fs
