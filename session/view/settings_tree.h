#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace escrow::session {

// The keys and values of a tool's settings, grouped as the file groups them. It is read leniently: no text is
// malformed, and what is not understood is passed over.
struct SettingsTree {
  // A section, table, mapping, element or pair of braces. The first is the whole file.
  struct Group {
    std::string name;  // the value of its `id` or `name`, or else the last part of its own key
    size_t parent = 0;
  };

  // Each item of a list is an entry of its own.
  struct Entry {
    size_t group = 0;
    std::string key;
    std::string value;  // as it is written, without quotes
    size_t offset = 0;  // of the value in the text
  };

  std::vector<Group> groups = {{}};
  std::vector<Entry> entries;
  bool is_xml = false;
  bool is_netrc = false;  // each machine is a group named "//HOST"
};

// Knows XML by its first character and netrc by its words. TOML, JSON and Gradle's scripts are known by the
// end of `name`. All else is read by lines, which suits INI, properties and plain YAML.
SettingsTree parse_settings(std::string_view name, std::string_view text);

}  // namespace escrow::session
