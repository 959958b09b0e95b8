#pragma once

#include <string>
#include <vector>

#include "base/generated_file.h"
#include "session/metadata.h"

// To git inside, a tracked file that shows with placeholders would look edited, and `git commit -a` would put
// them into the history. A clean filter answers with the tracked blob, which git has anyway.
namespace escrow::session {

// The part of git's configuration that defines the filter.
std::string git_filter_config();

// The filter, and the attributes that call for it. The index is read only when git asks for one of them.
std::vector<GeneratedFile> git_filter_files(const Metadata& metadata);

}  // namespace escrow::session
