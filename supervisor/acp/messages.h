#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "audit/events.h"

namespace escrow::acp {

// Something of the agent's that was kept from the editor. All but `reason` is the agent's own text.
using Refusal = audit::Editor;

// What becomes of the agent's output.
struct Filtered {
  std::string for_editor;
  std::string for_agent;  // whole lines: an error for each refused request
  std::vector<Refusal> refusals;
};

// One of the editor's lines, as the agent gets it: an `initialize` request loses the capabilities for files
// and terminals, and any other line stays as it is.
std::string without_host_capabilities(std::string_view line);

// Judges one of the agent's lines, with its line feed if it has one. A line in which nothing is refused
// passes byte for byte. One that an editor's parser could read differently from ours does not pass.
Filtered filter_agent_line(std::string_view line);

}  // namespace escrow::acp
