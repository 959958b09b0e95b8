#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "rules/settings.h"

namespace escrow::session {

using Environment = std::map<std::string, std::string>;

Environment own_environment();

// The variables of `outside` that the `env.pass` settings name, and those that they set.
Environment passed_variables(std::span<const rules::Setting> settings, const Environment& outside);

// The names in `outside` that `inside` lacks, but for those that only describe the person's shell or desktop.
std::vector<std::string> dropped_variables(const Environment& outside, const Environment& inside);

// Adds `more`. Each side may give git settings through GIT_CONFIG_COUNT; those join instead of replacing.
void merge_environment(Environment& environment, const Environment& more);

std::vector<std::string> as_assignments(const Environment& environment);

}  // namespace escrow::session
