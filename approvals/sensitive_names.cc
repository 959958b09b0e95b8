#include "approvals/sensitive_names.h"

#include <algorithm>

#include "base/text.h"

namespace escrow::approvals {
namespace {

// Moving two directories into each other by turns doubles the names beneath them.
constexpr size_t kMostNameBytes = 64 << 20;
constexpr size_t kOverheadOfEntry = 160;

// For "a/**/b": "/a/", "/a/**/" and "/a/**/b/". A pattern without a slash applies at any depth.
std::vector<std::string> prefixes_of(std::string_view pattern) {
  pattern = trim(pattern);
  if (pattern.starts_with('!')) pattern.remove_prefix(1);
  if (pattern.ends_with('/')) pattern.remove_suffix(1);
  if (pattern.find('/') == std::string_view::npos) return {"/**/"};
  std::vector<std::string> prefixes;
  std::string prefix = "/";
  for (const std::string_view segment : split(pattern, '/')) {
    if (!segment.empty() && segment != ".") prefixes.push_back(prefix.append(segment).append("/"));
  }
  return prefixes;
}

}  // namespace

SensitiveNames::SensitiveNames(const rules::FileRules& files) : files_(files) {
  for (const rules::FileRules::Pattern& mask : files.masks()) {
    for (const std::string& prefix : prefixes_of(mask.pattern))
      prefixes_.push_back({mask.base, rules::IgnorePattern(prefix)});
  }
}

bool SensitiveNames::contains(const AbsolutePath& file) const {
  return std::ranges::any_of(names_of(file), [this](const AbsolutePath& name) { return files_.masks(name); });
}

bool SensitiveNames::is_full() const {
  return bytes_ > kMostNameBytes;
}

void SensitiveNames::follow(const AbsolutePath& from, const AbsolutePath& to, bool may_be_directory) {
  if (is_full()) return;
  std::vector<std::pair<AbsolutePath, std::vector<AbsolutePath>>> moved = {{to, names_of(from)}};
  const std::string inside = from.str() + '/';
  for (auto at = former_.lower_bound(inside); at != former_.end() && at->first.starts_with(inside); ++at)
    moved.emplace_back(to / std::string_view(at->first).substr(inside.size()), at->second);

  for (const auto& [present, names] : moved) {
    for (const AbsolutePath& name : names) {
      if (is_full() || !adds_to(name, present, may_be_directory)) continue;
      former_[present.str()].push_back(name);
      bytes_ += present.str().size() + name.str().size() + kOverheadOfEntry;
    }
  }
}

// The path itself, and what it was called before it, or a directory above it, was renamed.
std::vector<AbsolutePath> SensitiveNames::names_of(const AbsolutePath& path) const {
  std::vector<AbsolutePath> names = {path};
  const std::string_view text = path.str();
  for (size_t end = text.size(); end > 0 && !former_.empty(); end = text.rfind('/', end - 1)) {
    const auto found = former_.find(text.substr(0, end));
    if (found == former_.end()) continue;
    for (const AbsolutePath& name : found->second)
      names.push_back(end == text.size() ? name : name / text.substr(end + 1));
  }
  return names;
}

// Whether the name `former` could make something sensitive that the names known for `present` do not.
bool SensitiveNames::adds_to(const AbsolutePath& former, const AbsolutePath& present,
                             bool may_be_directory) const {
  if (files_.masks(former)) {
    // All beneath it is sensitive too, so one such name is enough.
    return !contains(present);
  }
  if (!may_be_directory) return false;
  const std::vector<AbsolutePath> known = names_of(present);
  if (std::ranges::count(known, former) > 0) return false;
  const auto holds_base = [&](const Prefix& prefix) { return former.contains(prefix.base); };
  // A pattern that ends in a slash matches only the paths beneath the directory, so try one of those.
  if (files_.masks(former / "any") || std::ranges::any_of(prefixes_, holds_base)) return true;
  const std::vector<bool> matching = prefixes_matching(former);
  if (std::ranges::count(matching, true) == 0) return false;
  return std::ranges::none_of(known,
                              [&](const AbsolutePath& name) { return prefixes_matching(name) == matching; });
}

// Two directories for which this is the same have the same sensitive paths beneath them.
std::vector<bool> SensitiveNames::prefixes_matching(const AbsolutePath& directory) const {
  std::vector<bool> matching;
  matching.reserve(prefixes_.size());
  for (const Prefix& prefix : prefixes_) {
    const std::optional<std::string_view> rest = directory.relative_to(prefix.base);
    matching.push_back(rest && !rest->empty() && prefix.pattern.matches(*rest, true));
  }
  return matching;
}

}  // namespace escrow::approvals
