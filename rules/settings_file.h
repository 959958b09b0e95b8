#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"

// Reads the values in another program's settings, by their key paths.
namespace escrow::rules {

struct SettingsValue {
  std::vector<std::string> path;  // keys, and positions in lists
  std::string text;               // of a string, number or boolean
};

// The file's ending gives its syntax: .json and .jsonc, with comments and trailing commas; .toml; otherwise
// lines of `KEY=VALUE` or `KEY: VALUE` with lists beneath them, which covers dotenv files and flat YAML.
// Empty unless it is a regular file. Throws an `Error` that quotes none of the file.
std::vector<SettingsValue> read_settings_file(const AbsolutePath& file);

// The same for JSON that is in no file. `name` is for the error.
std::vector<SettingsValue> values_in_json(std::string text, std::string_view name);

// The `Name: value` pairs of a variable that lists HTTP headers, on lines or between commas.
std::vector<SettingsValue> headers_in(std::string_view text);

// `text` without a leading "Bearer " or the like.
std::string_view without_scheme(std::string_view text);

// A path as a JSON pointer: "/a/b".
std::string pointer_to(const std::vector<std::string>& path);

// The credential at `FILE#POINTER` or `$VARIABLE#POINTER`. One more name at the end picks a header from
// the list there. Nothing if there is no such value.
std::optional<std::string> read_credential(std::string_view locator);

}  // namespace escrow::rules
