#include "shim/run/workspace_secrets.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "base/text.h"
#include "fs/changes/git_library.h"
#include "netproxy/credentials/settings_text.h"
#include "shim/console/messages.h"

namespace escrow::run {
namespace {

constexpr size_t kLargestFile = 1 << 20;
constexpr size_t kMostNames = 5;

std::vector<std::string> tracked_secrets(const rules::FileRules& view, const AbsolutePath& workspace) {
  std::vector<std::string> names;
  for_each_tracked(workspace, [&](std::string_view name, const git_oid&) {
    const AbsolutePath path = workspace.resolve(name);
    if (view.classify(path, false).kind == rules::FileClass::hide ||
        (view.masks(path) && !netproxy::credentials_by_place(small_text(path)).empty())) {
      names.emplace_back(name);
    }
  });
  return names;
}

}  // namespace

std::string small_text(const AbsolutePath& path) {
  struct stat status = {};
  const bool fits = ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                    static_cast<size_t>(status.st_size) <= kLargestFile && ::access(path.c_str(), R_OK) == 0;
  return fits ? read_file(path, kLargestFile).value_or("") : "";
}

void for_each_tracked(const AbsolutePath& workspace,
                      const std::function<void(std::string_view, const git_oid&)>& visit) {
  git_repository* opened = nullptr;
  git_repository_open_ext(&opened, workspace.c_str(), GIT_REPOSITORY_OPEN_NO_SEARCH, nullptr);
  const Handle<git_repository, git_repository_free> repository(opened);
  git_index* read = nullptr;
  if (!repository || git_repository_index(&read, repository.get()) != 0) return;
  const Handle<git_index, git_index_free> index(read);
  for (size_t i = 0; i < git_index_entrycount(index.get()); ++i) {
    const git_index_entry* const entry = git_index_get_byindex(index.get(), i);
    visit(entry->path, entry->id);
  }
}

std::vector<AbsolutePath> dotenv_files(const AbsolutePath& workspace) {
  std::vector<AbsolutePath> paths;
  for (const char* name :
       {".env.production", ".env.test", ".envrc", ".env", ".env.development", ".env.local"})
    paths.push_back(workspace / name);
  return paths;
}

std::map<std::string, std::string> masked_values(const rules::FileRules& view,
                                                 const AbsolutePath& workspace) {
  std::map<std::string, std::string> values;
  for (const AbsolutePath& path : dotenv_files(workspace)) {
    const std::string text = small_text(path);
    if (text.empty() || !view.masks(nearly_real(path))) continue;
    const std::vector<netproxy::Span> credentials = netproxy::credentials_by_place(text);
    for (const auto& [key, value] : netproxy::assignments_in(text)) {
      const auto found = std::ranges::lower_bound(credentials, value.start, {}, &netproxy::Span::start);
      if (found != credentials.end() && found->end <= value.end) values[std::string(key)] = found->of(text);
    }
  }
  return values;
}

void warn_of_tracked_secrets(const rules::FileRules& view, const AbsolutePath& workspace,
                             bool has_masked_values) {
  // Reading the index costs by the size of the workspace, so it needs a reason.
  const auto by_user = [](const rules::FileRules::Pattern& pattern) { return !pattern.built_in; };
  if (!has_masked_values && std::ranges::none_of(view.hides(), by_user) &&
      std::ranges::none_of(view.masks(), by_user))
    return;
  std::vector<std::string> names = tracked_secrets(view, workspace);
  if (names.empty()) return;
  if (const size_t count = names.size(); count > kMostNames) {
    names.resize(kMostNames);
    names.push_back(with_commas(count - kMostNames) + " more");
  }
  console::warn(
      fmt::format("git tracks {}, so the command can read what is hidden or masked there from the history",
                  join(names, ", ")));
}

}  // namespace escrow::run
