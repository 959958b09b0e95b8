#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"

namespace escrow::session {

// The absolute entries of a PATH variable.
std::vector<AbsolutePath> folders_on(std::string_view search_path);

// The host's file that a shell in `directory` would run for `name`.
std::optional<AbsolutePath> find_program(std::string_view name, const AbsolutePath& directory,
                                         const std::vector<AbsolutePath>& search_path);

// What must be visible for `command` to start: its file, its package (for npm the enclosing node_modules,
// for Python its virtual environment), and the same for a script's interpreter. Empty if the host has no
// such command; the session may still have it.
std::vector<AbsolutePath> command_files(std::string_view command, const AbsolutePath& directory,
                                        const std::vector<AbsolutePath>& search_path,
                                        const AbsolutePath& workspace);

// The folder above `bin`, if it is a tool's installation: it has one of the `markers`, such as "pyvenv.cfg".
std::optional<AbsolutePath> installation_around(const AbsolutePath& bin,
                                                std::span<const std::string> markers);

// A symlink in a folder on PATH, and what the program behind it needs.
struct LinkedProgram {
  AbsolutePath link;
  std::optional<AbsolutePath> package;  // its node_modules or its installation
};

// One for each program outside `folder` to which a link in it leads.
std::vector<LinkedProgram> linked_programs(const AbsolutePath& folder, std::span<const std::string> markers);

}  // namespace escrow::session
