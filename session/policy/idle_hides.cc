#include "session/policy/idle_hides.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "rules/literal_pattern.h"

namespace escrow::session {
namespace {

namespace stdfs = std::filesystem;

constexpr size_t kMostListed = 5000;

bool is_there(const stdfs::path& path) {
  std::error_code error;
  return stdfs::symlink_status(path, error).type() != stdfs::file_type::not_found;
}

bool may_be_beneath(const stdfs::path& top, std::string_view name) {
  std::error_code error;
  size_t count = 0;
  for (stdfs::recursive_directory_iterator entry(top, stdfs::directory_options::skip_permission_denied,
                                                 error);
       !error && entry != end(entry); entry.increment(error)) {
    if (entry->path().filename() == name || ++count > kMostListed) return true;
  }
  return false;
}

bool may_match(std::string_view pattern, const rules::FileRules& view) {
  if (pattern.ends_with('/')) pattern.remove_suffix(1);
  if (is_there(pattern)) return true;
  return std::ranges::any_of(view.roots(), [&](const auto& each) {
    const auto& [top, root] = each;
    return root.named && (is_there(fmt::format("{}/{}", top, pattern)) ||
                          (pattern.find('/') == std::string_view::npos && may_be_beneath(top, pattern)));
  });
}

}  // namespace

std::vector<std::string> unmatched_hide_warnings(std::span<const rules::Setting> flags,
                                                 const rules::FileRules& view) {
  std::vector<std::string> warnings;
  for (const rules::Setting& flag : flags) {
    if (flag.key != "files.hide" || flag.value.starts_with('!')) continue;
    if (flag.value.find_first_of(rules::kWildcards) == std::string::npos &&
        !may_match(trim(flag.value), view))
      warnings.push_back(fmt::format("--hide {} matches nothing; check its spelling", printable(flag.value)));
  }
  return warnings;
}

}  // namespace escrow::session
