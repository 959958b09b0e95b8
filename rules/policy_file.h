#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rules/settings.h"

namespace escrow::rules {

// Nothing if there is no such file. Throws `UsageError` for one that is unreadable or over 1 MiB.
std::optional<std::string> read_policy_text(const AbsolutePath& path);

// The settings of a policy written in TOML. `name` stands for the file in messages and sources.
// Throws `UsageError`, with the line, for bad TOML or an unknown key.
std::vector<Setting> parse_policy_file(std::string_view text, std::string_view name,
                                       const PathContext& paths);

inline constexpr size_t kLargestPolicy = 1 << 20;

// Throws `UsageError` for a key with very many parts. toml++ limits how deeply brackets nest, but follows the
// dots of a key until the stack ends.
void require_short_keys(std::string_view toml, std::string_view name);

// The file or profile of a setting's source, without the line.
inline std::string_view file_of(std::string_view source) {
  return source.substr(0, source.rfind(", line "));
}

}  // namespace escrow::rules
