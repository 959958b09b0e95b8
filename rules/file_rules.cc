#include "rules/file_rules.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

namespace escrow::rules {
namespace {

std::string with_slash(const AbsolutePath& directory) {
  return directory.is_root() ? directory.str() : directory.str() + '/';
}

}  // namespace

std::string_view name_of(FileClass kind) {
  constexpr auto kNames = std::to_array<std::string_view>({"stage", "scratch", "read", "hide"});
  return kNames.at(static_cast<size_t>(kind));
}

void FileRules::add_root(const AbsolutePath& path, Root root) {
  std::erase_if(kept_, [&](const auto& kept) { return kept.first == path; });
  if (root.kept_in) kept_.emplace_back(path, *root.kept_in);
  roots_[path.str()] = std::move(root);
}

bool FileRules::masks(const AbsolutePath& path) const {
  return mask_of(path) != nullptr;
}

Placement FileRules::classify(const AbsolutePath& path, bool is_directory) const {
  const Roots::value_type* const root = root_above(path);
  Placement placement = root ? root->second.placement : Placement();
  if (placement.host == HostEntry::ancestor && root->first != path.str()) {
    placement = {placement.kind == FileClass::scratch ? FileClass::scratch : FileClass::hide,
                 HostEntry::absent};
  }
  if (placement.host == HostEntry::visible && hide_of(path, is_directory, *root)) placement = Placement();
  if (placement.host == HostEntry::absent && (path.is_root() || leads_to_root(path))) {
    return {placement.kind == FileClass::hide ? FileClass::read : placement.kind, HostEntry::ancestor};
  }
  return placement;
}

std::string_view FileRules::explain(const AbsolutePath& path, bool is_directory) const {
  const Roots::value_type* const root = root_above(path);
  if (!root) return "";
  const Pattern* pattern = hide_of(path, is_directory, *root);
  if (!pattern && !is_directory) pattern = mask_of(path);
  return pattern ? pattern->source : root->second.source;
}

AbsolutePath FileRules::source_of(const AbsolutePath& path) const {
  for (const auto& [root, place] : kept_) {
    if (const auto rest = path.relative_to(root)) return rest->empty() ? place : place / *rest;
  }
  return path;
}

std::vector<std::string> FileRules::leading_from(const AbsolutePath& directory) const {
  const std::string prefix = with_slash(directory);
  std::set<std::string> names;
  for (auto root = roots_.upper_bound(prefix); root != roots_.end() && root->first.starts_with(prefix);
       ++root) {
    const std::string_view rest = std::string_view(root->first).substr(prefix.size());
    names.emplace(rest.substr(0, rest.find('/')));
  }
  return {names.begin(), names.end()};
}

const FileRules::Roots::value_type* FileRules::root_above(const AbsolutePath& path) const {
  for (std::string_view above = path.str();; above = above.substr(0, std::max<size_t>(above.rfind('/'), 1))) {
    if (const auto root = roots_.find(above); root != roots_.end()) return &*root;
    if (above.size() == 1) return nullptr;
  }
}

bool FileRules::leads_to_root(const AbsolutePath& directory) const {
  const std::string prefix = with_slash(directory);
  for (auto root = roots_.upper_bound(prefix); root != roots_.end() && root->first.starts_with(prefix);
       ++root) {
    if (classify(AbsolutePath(root->first), true).kind != FileClass::hide) return true;
  }
  return false;
}

// Built-in patterns do not apply to a root that the user named, or above it.
const FileRules::Pattern* FileRules::hide_of(const AbsolutePath& path, bool is_directory,
                                             const Roots::value_type& root) const {
  return hides_.match(path, is_directory, root.second.named ? root.first.size() : 0);
}

// Built-in masks speak of files alone: a directory named .env is most often Python's.
const FileRules::Pattern* FileRules::mask_of(const AbsolutePath& path) const {
  const auto root = roots_.find(path.str());
  const bool named = root != roots_.end() && root->second.named;
  return masks_.match(path, false, path.str().size() - (named ? 0 : 1));
}

void FileRules::Patterns::add(Pattern pattern) {
  const IgnorePattern& added = parsed.emplace_back(pattern.pattern);
  const size_t group = written.size() / 64;
  const uint64_t bit = uint64_t{1} << (written.size() % 64);
  by_first_byte.resize(group + 1);
  by_last_byte.resize(group + 1);
  for (size_t byte = 0; byte < 256; ++byte) {
    if (added.may_begin_with(static_cast<char>(byte))) by_first_byte[group][byte] |= bit;
    if (added.may_end_with(static_cast<char>(byte))) by_last_byte[group][byte] |= bit;
  }
  written.push_back(std::move(pattern));
}

// As in git, each directory on the way is judged first, and the last pattern that matches decides.
// Built-in patterns pass over the paths of up to `exempt_length` bytes.
const FileRules::Pattern* FileRules::Patterns::match(const AbsolutePath& path, bool is_directory,
                                                     size_t exempt_length) const {
  const std::string_view text = path.str();
  for (size_t end = 0; end < text.size();) {
    const auto first = static_cast<unsigned char>(path.c_str()[end + 1]);
    end = std::min(text.find('/', end + 1), text.size());
    const auto last = static_cast<unsigned char>(text[end - 1]);
    const Pattern* by_user = nullptr;
    const Pattern* built_in = nullptr;
    for (size_t group = 0; group < by_first_byte.size(); ++group) {
      for (uint64_t left = by_first_byte[group][first] & by_last_byte[group][last]; left != 0;
           left &= left - 1) {
        const size_t i = group * 64 + std::countr_zero(left);
        const Pattern& each = written[i];
        const size_t start = each.base.is_root() ? 1 : each.base.str().size() + 1;
        if (end <= start || (each.built_in && end <= exempt_length)) continue;
        if (parsed[i].matches(text.substr(start, end - start), is_directory || end < text.size()) &&
            each.base.contains(path)) {
          (each.built_in ? built_in : by_user) = parsed[i].negated() ? nullptr : &each;
        }
      }
    }
    if (by_user || built_in) return by_user ? by_user : built_in;
  }
  return nullptr;
}

}  // namespace escrow::rules
