#include "review/install_scripts.h"

#include <nlohmann/json.hpp>

#include "rules/risk_list.h"

namespace escrow::review {

std::optional<std::map<std::string, std::string>> install_scripts_in(std::string_view package_json) {
  const nlohmann::json package = nlohmann::json::parse(package_json, nullptr, false);
  if (package.is_discarded()) return std::nullopt;
  std::map<std::string, std::string> found;
  const auto scripts = package.find("scripts");
  if (scripts == package.end()) return found;
  for (const std::string& name : rules::risk_list().install_scripts) {
    const auto script = scripts->find(name);
    if (script != scripts->end() && script->is_string()) found[name] = script->get_ref<const std::string&>();
  }
  return found;
}

}  // namespace escrow::review
