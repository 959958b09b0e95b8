#include "fs/changes/merge.h"

#include "fs/changes/git_library.h"
#include "fs/overlay/contents.h"

namespace escrow::fs {
namespace {

std::optional<std::string> text_of(const Fd& file) {
  if (!file || stat_of(file.get()).size > kLargestMerge) return std::nullopt;
  std::string text = whole_contents(file.get());
  return is_binary(text) ? std::nullopt : std::optional(std::move(text));
}

git_merge_file_input input_of(const std::string& text) {
  return {.version = GIT_MERGE_FILE_INPUT_VERSION, .ptr = text.data(), .size = text.size()};
}

}  // namespace

std::optional<std::string> merge_sides(const Layers& layers, const AbsolutePath& path,
                                       const Difference& difference, bool markers) {
  const std::optional<std::string> yours = text_of(open_shown(layers, path));
  const std::optional<std::string> agents = text_of(open_after(layers, difference));
  // A base that the agent never read is no common ancestor.
  const bool related = difference.before && !difference.before->unread;
  const std::optional<std::string> base =
      related ? text_of(open_before(layers, path, difference)) : std::nullopt;
  if (!yours || !agents || (!base && !markers)) return std::nullopt;

  const std::string common = base.value_or("");
  const git_merge_file_input ancestor = input_of(common);
  const git_merge_file_input ours = input_of(*yours);
  const git_merge_file_input theirs = input_of(*agents);
  const git_merge_file_options options{
      .version = GIT_MERGE_FILE_OPTIONS_VERSION, .our_label = "yours", .their_label = "agent"};
  git_merge_file_result result{};
  check_git(git_merge_file(&result, &ancestor, &ours, &theirs, &options), "cannot merge " + path.str());
  std::optional<std::string> merged;
  if (result.automergeable != 0 || markers) merged.emplace(result.len > 0 ? result.ptr : "", result.len);
  git_merge_file_result_free(&result);
  return merged;
}

}  // namespace escrow::fs
