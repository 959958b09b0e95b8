#pragma once

#include <sys/types.h>

#include <string>

namespace escrow::netproxy {

// The process inside that made a connection.
struct Caller {
  pid_t pid = 0;        // on the host; 0 if unknown
  std::string program;  // its executable's path inside the view
};

}  // namespace escrow::netproxy
