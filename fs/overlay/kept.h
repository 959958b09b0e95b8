#pragma once

#include "fs/overlay/overlay.h"

namespace escrow::fs {

// Moves what the command wrote under the view's kept roots out of the session, into the directories that back
// those roots, where every later session finds it. Only regular files and directories are kept.
// The overlay is open for writing and has no `Server`. What cannot be saved stays in the session, and the
// result has warnings that name it. After that or a crash, calling again is safe.
[[nodiscard]] std::vector<std::string> save_kept(Overlay& overlay);

// Drops the same from the session without saving it. A checkpoint's kept files were saved when their run
// ended, and later sessions have built on them.
void forget_kept(OverlayState& state);

// Forgets what the command did to a file of the scratch class, so that the layer beneath shows again.
void drop_scratch_file(Overlay& overlay, const AbsolutePath& path);

}  // namespace escrow::fs
