#include "fs/git/place.h"

#include <algorithm>
#include <array>

#include "fs/git/refs.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

std::string_view first_name(std::string_view path) {
  return path.substr(0, path.find('/'));
}

GitPart part_of(std::string_view name) {
  if (first_name(name) == "objects" || first_name(name) == "lfs") return GitPart::object;
  if (name == "packed-refs") return GitPart::packed_refs;
  if (first_name(name) == "refs" || GitRefs::is_head(name)) return GitPart::ref;
  if (name.starts_with("logs/refs") || name == "info/refs") return GitPart::ref_log;
  if (name.starts_with("worktrees/")) {
    const size_t slash = name.find('/', name.find('/') + 1);
    if (slash == std::string_view::npos) return GitPart::setting;
    name.remove_prefix(slash + 1);
  }
  const std::string_view top = first_name(name);
  if (top == "reftable") return GitPart::ref_table;
  const bool shouted =
      !top.empty() && std::ranges::all_of(top, [](char c) { return c == '_' || (c >= 'A' && c <= 'Z'); });
  return shouted || top == "index" || top == "logs" || top == "sequencer" || top.starts_with("rebase-") ||
                 top.starts_with("sharedindex.")
             ? GitPart::work_state
             : GitPart::setting;
}

// Whether git keeps an entry of this name at the top of its directory: see gitrepository-layout(5).
bool is_gits_name(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"AUTO_MERGE",   "HEAD",         "commondir", "config",   "config.worktree",
       "gc.log",       "gc.pid",       "hooks",     "index",    "info",
       "lfs",          "logs",         "modules",   "objects",  "packed-refs",
       "rebase-apply", "rebase-merge", "refs",      "reftable", "rr-cache",
       "sequencer",    "shallow",      "worktrees"});
  if (name.ends_with(".lock")) name.remove_suffix(std::string_view(".lock").size());
  return std::ranges::find(kNames, name) != kNames.end() || name.ends_with("_HEAD") ||
         name.ends_with("MSG") || name.starts_with("MERGE_") || name.starts_with("BISECT_") ||
         name.starts_with("sharedindex.");
}

// Only the host's files count, or the command could pass any directory off as git's own.
bool holds_repository(const AbsolutePath& directory) {
  return host::try_stat(directory / "HEAD") && host::try_stat(directory / "objects") &&
         host::try_stat(directory / "refs");
}

}  // namespace

std::optional<AbsolutePath> git_directory_of(const rules::FileRules& rules, const AbsolutePath& path,
                                             bool is_directory) {
  const std::string_view text = path.str();
  for (size_t slash = 0; slash < text.size();) {
    const std::string_view name = first_name(text.substr(slash + 1));
    const size_t end = slash + 1 + name.size();
    if (name == ".git" && (end < text.size() || is_directory)) return AbsolutePath(text.substr(0, end));
    if (is_gits_name(name)) {
      AbsolutePath above(text.substr(0, slash + 1));
      if (holds_repository(above) && rules.classify(above, true).kind == rules::FileClass::stage)
        return above;
    }
    slash = end;
  }
  return std::nullopt;
}

std::optional<std::string_view> git_operation_of(const AbsolutePath& path) {
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"/MERGE_HEAD", "a merge"},
       {"/rebase-merge/head-name", "a rebase"},
       {"/rebase-apply/next", "a rebase or `git am`"},
       {"/CHERRY_PICK_HEAD", "a cherry-pick"},
       {"/REVERT_HEAD", "a revert"},
       {"/BISECT_START", "a bisection"}});
  for (const auto& [sign, operation] : kSigns) {
    if (path.str().ends_with(sign)) return operation;
  }
  return std::nullopt;
}

std::optional<GitPlace> git_place_of(const Snapshot& snapshot, const Differences& differences,
                                     const AbsolutePath& path) {
  const auto found = differences.find(path);
  const bool is_directory =
      found != differences.end() && (found->second.is_directory() || found->second.was_directory());
  std::optional<AbsolutePath> repository = git_directory_of(snapshot, path, is_directory);
  if (!repository) return std::nullopt;
  // A submodule's name may have slashes, so only a HEAD tells where it ends.
  AbsolutePath at = *repository;
  for (std::string_view rest = *path.relative_to(at);
       path.relative_to(*repository)->starts_with("modules/");) {
    const size_t slash = rest.find('/');
    if (slash == std::string_view::npos) break;
    at = at / rest.substr(0, slash);
    rest.remove_prefix(slash + 1);
    if (differences.contains(at / "HEAD") || host::try_stat(at / "HEAD")) repository = at;
  }
  return GitPlace{*repository, part_of(*path.relative_to(*repository))};
}

}  // namespace escrow::fs
