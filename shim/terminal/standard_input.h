#pragma once

#include <sys/types.h>

#include <array>
#include <climits>
#include <string>

#include "base/pipe.h"

namespace escrow::terminal {

// escrow's standard input, which can be looked at without being consumed.
class StandardInput {
 public:
  struct Ahead {
    std::string bytes;
    bool has_ended = false;  // nothing more will be written
  };

  StandardInput();

  // Up to `most` of the bytes that wait, behind those taken. Does not block. A device shows nothing.
  Ahead look_ahead(size_t most);

  // Moves waiting bytes to `taken`, which makes room for the writer. Does not block. Returns false at the
  // end of the input.
  bool take();

  // Read from the stream and not yet consumed: these come first, and no later program can have them.
  std::string& taken() { return taken_; }

  // Copies what comes next into the empty `pipe`. Returns as `read` does.
  ssize_t peek_into(int pipe);

  // Consumes `count` bytes, at most PIPE_BUF. Returns false if the input has failed.
  bool consume(size_t count);

 private:
  ssize_t peek(char* bytes, size_t most);

  mode_t type_;
  Pipe copy_;  // only for a pipe, which can be peeked at only by `tee`
  std::string taken_;
  std::array<char, PIPE_BUF> buffer_;
};

}  // namespace escrow::terminal
