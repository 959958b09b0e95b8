#include "session/workspace.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "session/places.h"

namespace escrow::session {
namespace {

bool is_a(mode_t type, const AbsolutePath& path) {
  struct stat status = {};
  return ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

// The real path that the first line of `file` that starts with `prefix` names, relative to the file.
std::optional<AbsolutePath> path_in(const AbsolutePath& file, std::string_view prefix) {
  if (!is_a(S_IFREG, file)) return std::nullopt;
  const std::string text = read_file(file, 1 << 20).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with(prefix))
      return real_path(file.parent().resolve(trim(trim(line).substr(prefix.size()))));
  }
  return std::nullopt;
}

}  // namespace

std::optional<AbsolutePath> enclosing_work_tree(const AbsolutePath& start) {
  for (AbsolutePath directory = start;; directory = directory.parent()) {
    if (is_a(S_IFREG, directory / ".git") || is_a(S_IFREG, directory / ".git/HEAD")) return directory;
    if (directory.is_root()) return std::nullopt;
  }
}

AbsolutePath choose_workspace(const std::optional<std::string>& named) {
  const AbsolutePath here = current_directory();
  if (named) {
    const std::optional<AbsolutePath> path = real_path(here.resolve(*named));
    if (named->empty() || !path || !is_a(S_IFDIR, *path))
      fail_usage("--workspace: '{}' is not a directory", *named);
    return *path;
  }
  AbsolutePath workspace = enclosing_work_tree(here).value_or(here);
  if (workspace.contains(real_path(home_directory()).value_or(home_directory()))) {
    fail_usage(
        "the workspace would be {}, and the command could read all of {}; go to a project's directory, or "
        "name one with --workspace{}",
        workspace.str(), workspace.is_root() ? "this machine" : "your home",
        workspace == here ? "" : " (--workspace . for this one)");
  }
  return workspace;
}

std::optional<NamedGitDirectory> named_git_directory(const AbsolutePath& work_tree) {
  const std::optional<AbsolutePath> own = path_in(work_tree / ".git", "gitdir:");
  if (!own || !is_a(S_IFREG, *own / "HEAD")) return std::nullopt;
  const AbsolutePath common = own->parent().parent();
  if (own->parent().name() == "worktrees" && path_in(*own / "commondir", "") == common &&
      is_a(S_IFREG, common / "HEAD")) {
    return NamedGitDirectory{*own, common,
                             path_in(*own / "gitdir", "") == work_tree / ".git" && !work_tree.contains(*own)};
  }
  return NamedGitDirectory{*own, *own, path_in(*own / "config", "worktree =") == work_tree};
}

std::string name_in(const AbsolutePath& workspace, const AbsolutePath& path) {
  const std::string_view name = path.relative_to(workspace).value_or(path.str());
  return std::string(name.empty() ? "." : name);
}

}  // namespace escrow::session
