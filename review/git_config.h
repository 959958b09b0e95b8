#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace escrow::review {

// The settings in a file of git's: "core.pager" in lower case, and the value without its quotes.
// Reads what git reads, and goes on after a line that git would refuse.
std::set<std::pair<std::string, std::string>> parse_git_config(std::string_view text);

}  // namespace escrow::review
