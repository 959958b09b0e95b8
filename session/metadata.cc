#include "session/metadata.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace escrow::session {
namespace {

// Format 2 differs from 1 only in its masks, which a reader of format 1 could not take out again.
constexpr uint64_t kVersion = 2;

// In the order of the enumerations.
constexpr auto kClasses = std::to_array<std::string_view>({"stage", "scratch", "read", "hide"});
// Format 1 spells `HostEntry::ancestor` as "passage".
constexpr auto kHostEntries = std::to_array<std::string_view>({"absent", "passage", "visible"});

std::string text_of(const nlohmann::json& value) {
  return unescape_bytes(value.get<std::string>());
}

template <typename Enum>
Enum named(std::span<const std::string_view> names, const nlohmann::json& value) {
  const auto found = std::ranges::find(names, text_of(value));
  if (found == names.end()) throw std::out_of_range("unknown word " + value.dump());
  return static_cast<Enum>(found - names.begin());
}

rules::FileRules::Pattern pattern_from(const nlohmann::json& json) {
  return {AbsolutePath(text_of(json.at("base"))), text_of(json.at("pattern")),
          json.at("built_in").get<bool>()};
}

std::vector<JsonObject> as_json(const std::vector<rules::FileRules::Pattern>& patterns) {
  std::vector<JsonObject> objects;
  for (const rules::FileRules::Pattern& each : patterns) {
    objects.emplace_back()
        .text("base", each.base.str())
        .text("pattern", each.pattern)
        .flag("built_in", each.built_in);
  }
  return objects;
}

Metadata parse(const nlohmann::json& json) {
  Metadata metadata = {AbsolutePath(text_of(json.at("workspace"))), AbsolutePath(text_of(json.at("home")))};
  for (const auto& word : json.at("command")) metadata.command.push_back(text_of(word));
  for (const auto& setting : json.at("settings")) {
    metadata.settings.push_back(
        {text_of(setting.at("key")), text_of(setting.at("value")), text_of(setting.at("source"))});
  }
  for (const auto& root : json.at("roots")) {
    const rules::Placement placement = {named<rules::FileClass>(kClasses, root.at("class")),
                                        named<rules::HostEntry>(kHostEntries, root.at("host"))};
    rules::FileRules::Root parsed = {placement, root.at("named").get<bool>()};
    if (root.contains("kept_in")) {
      parsed.kept_in = AbsolutePath(text_of(root.at("kept_in")));
      for (const auto& name : root.at("unkept")) parsed.unkept.push_back(text_of(name));
    }
    metadata.files.add_root(AbsolutePath(text_of(root.at("path"))), std::move(parsed));
  }
  for (const auto& hide : json.at("hides")) metadata.files.add_hide(pattern_from(hide));
  for (const auto& mask : json.at("masks")) metadata.files.add_mask(pattern_from(mask));
  if (json.at("version") == 1) metadata.mask_version = secrets::MaskVersion::by_line;
  return metadata;
}

}  // namespace

std::string Metadata::to_json() const {
  std::vector<JsonObject> setting_list;
  for (const rules::Setting& setting : settings) {
    setting_list.emplace_back()
        .text("key", setting.key)
        .text("value", setting.value)
        .text("source", setting.source);
  }
  std::vector<JsonObject> roots;
  for (const auto& [path, root] : files.roots()) {
    roots.emplace_back()
        .text("path", path)
        .text("class", kClasses.at(static_cast<size_t>(root.placement.kind)))
        .text("host", kHostEntries.at(static_cast<size_t>(root.placement.host)))
        .flag("named", root.named);
    if (root.kept_in) roots.back().text("kept_in", root.kept_in->str()).texts("unkept", root.unkept);
  }
  JsonObject json;
  json.number("version", mask_version == secrets::MaskVersion::by_line ? 1 : kVersion);
  json.text("workspace", workspace.str()).text("home", home.str());
  json.texts("command", command)
      .objects("settings", setting_list)
      .objects("roots", roots)
      .objects("hides", as_json(files.hides()))
      .objects("masks", as_json(files.masks()));
  return json.str() + '\n';
}

Metadata Metadata::from_json(std::string_view text, const AbsolutePath& file) {
  uint64_t version = 0;
  try {
    const auto json = nlohmann::json::parse(text);
    version = json.at("version").get<uint64_t>();
    if (version <= kVersion) return parse(json);
  } catch (const std::exception& error) {
    fail("{} is damaged: {}", file.str(), error.what());
  }
  fail("{} has format {}, and this escrow reads up to {}; upgrade escrow", file.str(), version, kVersion);
}

}  // namespace escrow::session
