#pragma once

#include <initializer_list>
#include <string>
#include <vector>

namespace escrow {

// Runs a program of the host's, sought on PATH, and returns whether it exited with 0. The standard streams in
// `silenced` are /dev/null for it. Throws if it cannot be started.
bool run_program(std::vector<std::string> arguments, std::initializer_list<int> silenced);

}  // namespace escrow
