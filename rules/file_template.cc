#include "rules/file_template.h"

#include <algorithm>

#include "base/json_writer.h"
#include "base/text.h"

namespace escrow::rules {
namespace {

// TOML reads it the same way.
std::string json_string(std::string_view text) {
  return JsonObject().text("", text).members().substr(std::string_view(R"("":)").size());
}

std::optional<std::string> evaluate(std::string_view reference, const TemplateValues& value_of) {
  const bool may_be_missing = reference.ends_with('?');
  if (may_be_missing) reference.remove_suffix(1);
  const std::vector<std::string_view> parts = split(reference, ':');
  const size_t tail = parts.size() > 1 ? parse_number(parts[1]).value_or(SIZE_MAX) : SIZE_MAX;
  for (const std::string_view name : split(parts[0], '|')) {
    const std::optional<std::string> found = value_of(std::string(name));
    if (!found) continue;
    if (parts.size() > 1 && parts[1] == "json") return json_string(*found);
    return found->substr(found->size() - std::min(tail, found->size()));
  }
  return may_be_missing ? std::optional<std::string>("") : std::nullopt;
}

}  // namespace

std::optional<std::string> fill_template(std::string_view text,
                                         const std::map<std::string, std::string>& values) {
  return fill_template_from(text, [&](const std::string& name) {
    return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
  });
}

std::optional<std::string> fill_template_from(std::string_view text, const TemplateValues& value_of) {
  std::string out;
  while (true) {
    const size_t open = text.find("${");
    const size_t close = text.find('}', open);
    if (close == std::string_view::npos) return out.append(text);
    const std::optional<std::string> value = evaluate(text.substr(open + 2, close - open - 2), value_of);
    if (!value) return std::nullopt;
    out.append(text.substr(0, open)).append(*value);
    text.remove_prefix(close + 1);
  }
}

}  // namespace escrow::rules
