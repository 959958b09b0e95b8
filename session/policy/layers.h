#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"
#include "rules/settings.h"

namespace escrow::session {

AbsolutePath project_file(const AbsolutePath& workspace);

// Its bytes, if there is one. It must be a regular file: a link to a pipe would hang the reader.
std::optional<std::string> read_project_file(const AbsolutePath& workspace);

// Paths in a file are relative to its directory.
std::vector<rules::Setting> settings_in(const AbsolutePath& file, std::string_view text);

// Throws `UsageError` if a run would refuse a workspace's settings, whatever its command and flags.
void check_project_settings(std::span<const rules::Setting> settings);

// Every setting of a run, in order: the defaults, profiles, the user's config.toml, the workspace's
// escrow.toml, the files that `flags` name with --policy, and the rest of `flags`.
// Throws `UsageError` for a bad file, and for a workspace's that is not trusted.
std::vector<rules::Setting> all_layers(const AbsolutePath& workspace, std::span<const rules::Setting> flags,
                                       std::string_view command);

// `settings` as they were given in `directory`. A pattern such as "keys/prod" may be meant from there or from
// the top of the workspace, and then covers both.
std::vector<rules::Setting> written_in(const AbsolutePath& directory, const AbsolutePath& workspace,
                                       std::vector<rules::Setting> settings);

}  // namespace escrow::session
