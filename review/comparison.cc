#include "review/comparison.h"

#include <algorithm>

#include "approvals/operations.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "fs/overlay/contents.h"
#include "review/requests.h"

namespace escrow::review {
namespace {

constexpr uint64_t kBlock = 256 << 10;
constexpr uint64_t kMargin = 4096;  // around a large file's differences, for their context
constexpr uint64_t kLargestImage = 32 << 20;
constexpr size_t kMostMembers = 1000;

// Reads any part of a side, whether that is a file or in memory.
class Bytes {
 public:
  explicit Bytes(const fs::Side& side)
      : side_(side), size_(side.file ? fs::stat_of(side.file.get()).size : side.target.size()) {}

  uint64_t size() const { return size_; }
  std::string all() const { return part(0, size_); }
  bool is_binary() const { return fs::is_binary(part(0, 8000)); }

  std::string part(uint64_t offset, uint64_t length) const {
    if (offset >= size_) return "";
    length = std::min(length, size_ - offset);
    return side_.file ? read_at(side_.file.get(), offset, length, "a file")
                      : side_.target.substr(offset, length);
  }

 private:
  const fs::Side& side_;
  uint64_t size_;
};

// How many bytes both have in common at the front, or at the back, up to `most`.
uint64_t common_length(const Bytes& a, const Bytes& b, uint64_t most, bool at_back) {
  for (uint64_t done = 0; done < most; done += kBlock) {
    const uint64_t length = std::min(kBlock, most - done);
    const std::string x = a.part(at_back ? a.size() - done - length : done, length);
    const std::string y = b.part(at_back ? b.size() - done - length : done, length);
    if (x == y) continue;
    return done + (at_back ? std::mismatch(x.rbegin(), x.rend(), y.rbegin(), y.rend()).first - x.rbegin()
                           : std::ranges::mismatch(x, y).in1 - x.begin());
  }
  return most;
}

// Compares only the stretch in which the two differ, and only the start of that if it is long.
void compare_large(const Bytes& before, const Bytes& after, Comparison& result) {
  const uint64_t shorter = std::min(before.size(), after.size());
  const uint64_t front = common_length(before, after, shorter, false);
  const uint64_t back = common_length(before, after, shorter - front, true);
  uint64_t start = front - std::min(front, kMargin);
  if (start > 0) start += before.part(start, kMargin).find('\n') + 1;
  size_t lines_before = 0;
  for (uint64_t at = 0; at < start; at += kBlock)
    lines_before += std::ranges::count(before.part(at, std::min(kBlock, start - at)), '\n');

  const bool is_cut = std::max(before.size(), after.size()) - back - start > fs::kLargestMerge;
  const auto stretch = [&](const Bytes& side) {
    std::string text = side.part(start, is_cut ? kBlock : side.size() - back + kMargin - start);
    const size_t last = text.rfind('\n');
    if (start + text.size() < side.size() && last != std::string::npos) text.resize(last + 1);
    return text;
  };
  result.hunks = fs::split_into_hunks(stretch(before), stretch(after));
  for (fs::Hunk& hunk : result.hunks) {
    hunk.old_line += lines_before;
    hunk.new_line += lines_before;
  }
  if (is_cut) {
    result.notes.push_back(
        fmt::format("Too large to compare whole ({}): only the first differences are shown",
                    byte_size(std::max(before.size(), after.size()))));
  }
}

bool is_all_crlf(const std::vector<fs::Hunk>& hunks) {
  bool any = false;
  for (const fs::Hunk& hunk : hunks) {
    for (const fs::Hunk::Line& line : hunk.lines) {
      if (line.text.ends_with('\n') && !line.text.ends_with("\r\n")) return false;
      any = any || line.text.ends_with('\n');
    }
  }
  return any;
}

Comparison compare_file(const Review& review, const fs::Change& change,
                        const std::optional<std::string>& edited) {
  auto [old_side, new_side] = review.inspection().sides(change);
  if (edited) new_side = {new_side.mode, Fd(), *edited};
  const Bytes before(old_side);
  const Bytes after(new_side);
  Comparison result;
  if (S_ISLNK(old_side.mode))
    result.notes.push_back("Was a symlink to " + std::exchange(old_side.target, ""));
  if (S_ISLNK(new_side.mode)) result.notes.push_back("A symlink to " + std::exchange(new_side.target, ""));
  if (!S_ISREG(old_side.mode) && !S_ISREG(new_side.mode)) return result;
  if (S_ISLNK(old_side.mode) || S_ISLNK(new_side.mode)) {
    const bool is_new = S_ISREG(new_side.mode);
    const fs::Side none;
    if (!(is_new ? after : before).is_binary())
      compare_large(is_new ? Bytes(none) : before, is_new ? after : Bytes(none), result);
    return result;
  }

  if (S_ISREG(new_side.mode) && !edited && !new_side.file && new_side.target.empty() && change.size > 0) {
    result.notes.emplace_back("Its contents cannot be read");
  } else if (before.is_binary() || after.is_binary()) {
    result.notes.push_back(
        old_side.mode == 0 || new_side.mode == 0
            ? "Binary, " + byte_size(before.size() + after.size())
            : fmt::format("Binary, from {} to {}", byte_size(before.size()), byte_size(after.size())));
  } else if (std::max(before.size(), after.size()) > fs::kLargestMerge) {
    compare_large(before, after, result);
  } else {
    result.before = before.all();
    result.hunks = fs::split_into_hunks(result.before, after.all());
    result.editable = S_ISREG(new_side.mode) && !change.from;
    result.divisible = result.editable && S_ISREG(old_side.mode) && result.hunks.size() > 1 && !edited;
    if (result.hunks.empty())
      result.notes.emplace_back(result.before.empty() ? "An empty file" : "The same contents");
    // A rename or a new mode can make unchanged text run, so show that text.
    if (result.hunks.empty() && !review.risks_of(change).empty()) {
      result.hunks = fs::split_into_hunks("", result.before);
      for (fs::Hunk& hunk : result.hunks) {
        for (fs::Hunk::Line& line : hunk.lines) line.sign = ' ';
      }
    }
  }
  result.crlf = is_all_crlf(result.hunks);
  if (result.crlf) result.notes.emplace_back("Lines end in CR LF");
  return result;
}

std::string_view image_type(std::string_view start, const AbsolutePath& path) {
  if (start.starts_with("\x89PNG")) return "image/png";
  if (start.starts_with("\xff\xd8\xff")) return "image/jpeg";
  if (start.starts_with("GIF8")) return "image/gif";
  if (start.starts_with("RIFF") && start.ends_with("WEBP")) return "image/webp";
  if (start.ends_with("ftypavif")) return "image/avif";
  const std::string name = lower(path.name());
  if (name.ends_with(".ico")) return "image/x-icon";
  return name.ends_with(".svg") ? "image/svg+xml" : "";
}

}  // namespace

Comparison compare(const Review& review, const Item& item, const std::optional<std::string>& edited) {
  if (item.kind == Item::Kind::file) return compare_file(review, *item.changes.front(), edited);
  if (item.kind == Item::Kind::request)
    return describe(approvals::read(review.open_session().session(), item.request), edited);
  Comparison result{.notes = item.commits};
  const AbsolutePath& workspace = review.open_session().workspace();
  size_t members = 0;
  for (const fs::Change* change : item.changes) {
    // The list of commits stands in for the objects, refs and index.
    const bool is_routine = change->git_data || change->path.name().ends_with(".sample");
    if (!item.commits.empty() && is_routine && review.risks_of(*change).empty()) continue;
    if (++members > kMostMembers) continue;
    result.notes.push_back(
        fmt::format("{} {}{}", "AMDR"[static_cast<size_t>(change->kind)],
                    change -> from ? session::name_in(workspace, *change->from) + " -> " : "",
                    session::name_in(workspace, change->path)));
  }
  if (members > kMostMembers)
    result.notes.push_back(with_commas(members - kMostMembers) + " more, in `escrow status --json`");
  return result;
}

std::optional<Image> image_of(const Review& review, const Item& item, bool is_new) {
  if (item.kind != Item::Kind::file) return std::nullopt;
  const fs::Change& change = *item.changes.front();
  const auto sides = review.inspection().sides(change);
  const fs::Side& side = is_new ? sides.second : sides.first;
  const Bytes bytes(side);
  const std::string_view type = image_type(bytes.part(0, 12), change.path);
  if (!S_ISREG(side.mode) || type.empty() || bytes.size() > kLargestImage) return std::nullopt;
  return Image{type, bytes.all()};
}

}  // namespace escrow::review
