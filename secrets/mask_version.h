#pragma once

namespace escrow::secrets {

// Staged files hold placeholders, so a session keeps the version that it began with.
enum class MaskVersion {
  by_line = 1,    // release 0.1.0: files are read line by line, and only a well-known prefix is kept
  by_syntax = 2,  // files are read by their syntax, and a placeholder has its value's form
};

}  // namespace escrow::secrets
