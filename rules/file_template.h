#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace escrow::rules {

// Fills in the template of a generated file. `${A}` is the value of A; `${A|B}` the first of them that has
// one; `${A:20}` its last 20 characters; `${A:json}` its value in quotes; `${A?}` is empty if A has none.
// Otherwise a name without a value means that the file is not wanted, and the result is nothing.
std::optional<std::string> fill_template(std::string_view text,
                                         const std::map<std::string, std::string>& values);

// The same, with a function that gives each name's value.
using TemplateValues = std::function<std::optional<std::string>(const std::string& name)>;
std::optional<std::string> fill_template_from(std::string_view text, const TemplateValues& value_of);

}  // namespace escrow::rules
