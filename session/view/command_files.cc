#include "session/view/command_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "base/file.h"
#include "base/text.h"

namespace escrow::session {
namespace {

bool is_program(const AbsolutePath& path) {
  struct stat status = {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0;
}

std::optional<AbsolutePath> package_of(const AbsolutePath& program) {
  AbsolutePath above;
  for (const std::string_view name : program.components()) {
    above = above / name;
    if (name == "node_modules") return above;
  }
  AbsolutePath prefix = program.parent().parent();
  if (::access((prefix / "pyvenv.cfg").c_str(), F_OK) == 0) return prefix;
  return std::nullopt;
}

// The program that a script's first line names, looking through `env`.
std::string interpreter_of(const AbsolutePath& script) {
  const Fd file(::open(script.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string start = file ? read_at(file.get(), 0, 256, script.str()) : "";
  if (!start.starts_with("#!")) return "";
  for (const std::string_view word : split(trim(split(start, '\n')[0].substr(2)), ' ')) {
    if (!word.empty() && !word.ends_with("/env") && !word.starts_with('-')) return std::string(word);
  }
  return "";
}

}  // namespace

std::vector<AbsolutePath> folders_on(std::string_view search_path) {
  std::vector<AbsolutePath> folders;
  for (const std::string_view entry : split(search_path, ':')) {
    if (entry.starts_with('/')) folders.emplace_back(entry);
  }
  return folders;
}

std::optional<AbsolutePath> find_program(std::string_view name, const AbsolutePath& directory,
                                         const std::vector<AbsolutePath>& search_path) {
  const std::vector<AbsolutePath> here = {directory};
  for (const AbsolutePath& folder : name.find('/') == std::string_view::npos ? search_path : here) {
    if (is_program(folder.resolve(name))) return folder.resolve(name);
  }
  return std::nullopt;
}

std::optional<AbsolutePath> installation_around(const AbsolutePath& bin,
                                                std::span<const std::string> markers) {
  const AbsolutePath prefix = bin.parent();
  const auto is_there = [&](const std::string& marker) {
    return ::access(prefix.resolve(marker).c_str(), F_OK) == 0;
  };
  return bin.name() == "bin" && std::ranges::any_of(markers, is_there) ? std::optional(prefix) : std::nullopt;
}

std::vector<LinkedProgram> linked_programs(const AbsolutePath& folder, std::span<const std::string> markers) {
  std::vector<LinkedProgram> programs;
  std::set<std::string> targets;  // a version manager has many links to one program
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder.str(), error); !error && entry != end(entry);
       entry.increment(error)) {
    std::error_code ignored;
    if (!entry->is_symlink(ignored)) continue;
    if (!targets.insert(std::filesystem::read_symlink(entry->path(), ignored).native()).second) continue;
    const AbsolutePath link(entry->path().native());
    const std::optional<AbsolutePath> real = real_path(link);
    if (!real || real->parent() == folder || !is_program(*real)) continue;
    const std::optional<AbsolutePath> package = package_of(*real);
    programs.push_back({link, package ? package : installation_around(real->parent(), markers)});
  }
  return programs;
}

std::vector<AbsolutePath> command_files(std::string_view command, const AbsolutePath& directory,
                                        const std::vector<AbsolutePath>& search_path,
                                        const AbsolutePath& workspace) {
  std::vector<AbsolutePath> files;
  std::optional<AbsolutePath> program = find_program(command, directory, search_path);
  for (int depth = 0; program && depth < 2; ++depth) {
    const AbsolutePath real = real_path(*program).value_or(*program);
    // What the workspace holds may come from a stranger, and does not get to say what else is visible.
    if (workspace.contains(real_path(program->parent()).value_or(*program))) break;
    for (const AbsolutePath& name : {*program, real}) {
      if (std::optional<AbsolutePath> package = package_of(name)) files.push_back(*package);
    }
    files.push_back(*program);
    program = find_program(interpreter_of(real), directory, search_path);
  }
  return files;
}

}  // namespace escrow::session
