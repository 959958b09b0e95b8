#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace escrow::review {

// The scripts of a package.json that a package manager runs unasked, by name. Nothing if it is not JSON.
std::optional<std::map<std::string, std::string>> install_scripts_in(std::string_view package_json);

}  // namespace escrow::review
