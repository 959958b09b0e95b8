#include "fs/changes/file_diff.h"

#include <algorithm>

#include "base/file.h"
#include "base/handle.h"
#include "fs/git/library.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/stat.h"

namespace escrow::fs {
namespace {

// Both versions and the patch are in memory at once.
constexpr uint64_t kLargestPatch = 256 << 20;
constexpr uint64_t kReadAtOnce = 64 << 10;

uint64_t size_of(const Side& side) {
  return side.file ? stat_of(side.file.get()).size : side.target.size();
}

std::string bytes_of(const Side& side) {
  return side.file ? whole_contents(side.file.get()) : side.target;
}

bool is_binary_side(const Side& side) {
  return side.file && is_binary_file(side.file.get());
}

uint64_t lines_in(std::string_view text) {
  return std::ranges::count(text, '\n') + (text.empty() || text.back() == '\n' ? 0 : 1);
}

// Takes off the whole lines with which both begin, and those with which both end.
void drop_common_ends(std::string& a, std::string& b) {
  const size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  const size_t front = a == b ? same : std::string_view(a).substr(0, same).rfind('\n') + 1;
  a.erase(0, front);
  b.erase(0, front);
  size_t back = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  const auto starts_line = [&](const std::string& text) {
    return back == text.size() || text[text.size() - back - 1] == '\n';
  };
  while (back > 0 && !(starts_line(a) && starts_line(b))) --back;
  a.resize(a.size() - back);
  b.resize(b.size() - back);
}

uint64_t lines_in(const Side& side) {
  if (!side.file) return lines_in(side.target);
  uint64_t lines = 0;
  char last = '\n';
  stream_contents(side.file.get(), [&](std::string_view piece) {
    lines += std::ranges::count(piece, '\n');
    if (!piece.empty()) last = piece.back();
  });
  return last == '\n' ? lines : lines + 1;
}

// The patch points into both strings.
Handle<git_patch, git_patch_free> compare(const std::string& before, const std::string& after, bool binary) {
  git_diff_options options;
  git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
  options.flags = GIT_DIFF_INDENT_HEURISTIC |
                  (binary ? GIT_DIFF_FORCE_BINARY | GIT_DIFF_SHOW_BINARY : GIT_DIFF_FORCE_TEXT);
  git_patch* patch = nullptr;
  check_git(git_patch_from_buffers(&patch, before.data(), before.size(), "f", after.data(), after.size(), "f",
                                   &options),
            "cannot compare two files");
  return Handle<git_patch, git_patch_free>(patch);
}

std::string id_of(const Side& side, const std::string& bytes) {
  git_oid id{};
  if (side.mode != 0)
    check_git(git_odb_hash(&id, bytes.data(), bytes.size(), GIT_OBJECT_BLOB), "cannot hash a file");
  return git_oid_tostr_s(&id);
}

}  // namespace

LineCounts count_lines(const Side& before, const Side& after) {
  const uint64_t old_size = size_of(before);
  const uint64_t new_size = size_of(after);
  if (const uint64_t larger = std::max(old_size, new_size); larger > kReadAtOnce) {
    if (is_binary_side(before) || is_binary_side(after)) return {.binary = true};
    if (old_size == 0 || new_size == 0) return {false, lines_in(after), lines_in(before)};
    if (larger > kLargestMerge) return {};
  }
  std::string old_bytes = before.file ? read_at(before.file.get(), 0, old_size, "a file") : before.target;
  std::string new_bytes = after.file ? read_at(after.file.get(), 0, new_size, "a file") : after.target;
  if (fs::is_binary(old_bytes) || fs::is_binary(new_bytes)) return {.binary = true};
  drop_common_ends(old_bytes, new_bytes);
  const LineCounts left = {false, lines_in(new_bytes), lines_in(old_bytes)};
  if (left.added * left.removed <= 1) return left;
  size_t added = 0;
  size_t removed = 0;
  check_git(git_patch_line_stats(nullptr, &added, &removed, compare(old_bytes, new_bytes, false).get()),
            "cannot count lines");
  return {false, added, removed};
}

FileDiff diff_contents(const Side& before, const Side& after, bool binary) {
  if (before.file && after.file && same_contents(before.file.get(), after.file.get())) return {};
  if (!binary && (is_binary_side(before) || is_binary_side(after))) return {.omitted = true};
  const auto unreadable = [](const Side& side) {
    return S_ISREG(side.mode) && !side.file && side.target.empty();
  };
  if (unreadable(before) || unreadable(after) || std::max(size_of(before), size_of(after)) > kLargestPatch) {
    return {.omitted = true};
  }
  const std::string old_bytes = bytes_of(before);
  const std::string new_bytes = bytes_of(after);
  FileDiff diff{id_of(before, old_bytes), id_of(after, new_bytes), "",
                is_binary_side(before) || is_binary_side(after)};
  if (old_bytes == new_bytes) return diff;

  git_buf printed{};
  const Handle<git_buf, git_buf_dispose> owner(&printed);
  check_git(git_patch_to_buf(&printed, compare(old_bytes, new_bytes, diff.binary).get()),
            "cannot print a patch");
  // libgit2's header knows no modes, renames or missing sides.
  const std::string_view text(printed.ptr, printed.size);
  diff.body = text.substr(text.find(diff.binary ? "\nGIT binary patch" : "\n@@ ") + 1);
  return diff;
}

}  // namespace escrow::fs
