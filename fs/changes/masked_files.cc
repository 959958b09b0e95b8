#include "fs/changes/masked_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/base64.h"
#include "base/file.h"
#include "fs/overlay/contents.h"

namespace escrow::fs {
namespace {

using Words = std::multiset<std::string>;

// A text with placeholders, and one of the same length with real values for some of them.
struct Versions {
  std::string shown;
  std::string real;

  // The runs of letters and digits that differ between the two texts, or those that do not.
  Words words(bool differing) const {
    const auto is_in_word = [&](size_t at) {
      return at < shown.size() && std::isalnum(static_cast<unsigned char>(shown[at])) != 0;
    };
    Words found;
    for (size_t start = 0; start < shown.size(); ++start) {
      size_t size = 0;
      while (is_in_word(start + size)) ++size;
      if (size > 0 && (shown.compare(start, size, real, start, size) != 0) == differing)
        found.insert(shown.substr(start, size));
      start += size;
    }
    return found;
  }

  // Whether a word is a short piece of a longer placeholder, as between two slashes of base64. Such a piece
  // can equal an ordinary word, and the rest of the placeholder tells more surely where it went.
  bool is_fragment(const std::string& word) const {
    constexpr size_t kShortestWord = 4;
    constexpr size_t kShortestWhole = 16;
    if (word.size() >= kShortestWord) return false;
    for (size_t at = shown.find(word); at != std::string::npos; at = shown.find(word, at + 1)) {
      if (real.compare(at, word.size(), word) == 0) continue;
      const size_t start = shown.find_last_not_of(kBase64Digits, at) + 1;
      const size_t end = std::min(shown.find_first_not_of(kBase64Digits, at), shown.size());
      if (end - start < kShortestWhole) return false;
    }
    return true;
  }

  size_t line_of(const std::string& word) const {
    return std::ranges::count(std::string_view(shown).substr(0, shown.find(word)), '\n') + 1;
  }
};

std::string text_of(const Fd& file) {
  return file ? read_at(file.get(), 0, std::min(stat_of(file.get()).size, kLargestMerge + 1), "a masked file")
              : "";
}

Versions on_host(const Snapshot& snapshot, const AbsolutePath& path) {
  Versions versions = {text_of(open_shown(snapshot, path)), text_of(open_host(path))};
  // The sizes differ if the file cannot be masked, or is being written. The commit reports the latter.
  return versions.shown.size() == versions.real.size() ? versions : Versions();
}

bool is_written(const Difference& difference) {
  return difference.live() && difference.after &&
         (difference.bytes || difference.after->content != kNoContent);
}

Versions as_committed(const Snapshot& snapshot, const AbsolutePath& path, const Difference& difference) {
  if (!is_written(difference)) return {};
  const std::string text = difference.bytes ? *difference.bytes : text_of(open_after(snapshot, difference));
  const std::optional<AbsolutePath> source = source_of_values(snapshot, path, difference);
  return {text, source && text.size() <= kLargestMerge ? snapshot.lower().unmasked(*source, text) : text};
}

class LossFinder {
 public:
  LossFinder(const Snapshot& snapshot, const Differences& differences)
      : snapshot_(snapshot), differences_(differences) {}

  std::optional<std::string> loss_in(const AbsolutePath& path, const Difference& difference) {
    const Versions old = on_host(snapshot_, path);
    const Words given = old.words(true);
    if (given.empty()) return std::nullopt;
    const auto heir = differences_.find(difference.to.value_or(path));
    const Versions fresh =
        heir == differences_.end() ? Versions() : as_committed(snapshot_, heir->first, heir->second);
    const Words returned = fresh.words(true);
    const Words left = fresh.words(false);
    for (const std::string& placeholder : given) {
      if (returned.count(placeholder) >= given.count(placeholder) || old.is_fragment(placeholder)) continue;
      if (left.contains(placeholder) || (!returned.contains(placeholder) && strays().contains(placeholder))) {
        return fmt::format(
            "the real credential on line {} would be lost: the agent moved its placeholder to another key, "
            "host or file. Make that edit yourself, and discard the agent's",
            old.line_of(placeholder));
      }
      if (!fresh.shown.empty() && was_never_shown(placeholder, path, difference)) {
        return fmt::format(
            "the real credential on line {} would be lost: the agent's version is from before you wrote it",
            old.line_of(placeholder));
      }
    }
    return std::nullopt;
  }

 private:
  // Whether the person wrote this value after the command read the file. The staged text may then hold the
  // placeholder of the value before.
  bool was_never_shown(const std::string& placeholder, const AbsolutePath& path,
                       const Difference& difference) const {
    if (!difference.before) return false;
    return difference.before->unread ||
           (difference.host_changed &&
            text_of(open_before(snapshot_, path, difference)).find(placeholder) == std::string::npos);
  }

  // The words that would be committed as they are, in any masked file.
  const Words& strays() {
    if (strays_) return *strays_;
    strays_.emplace();
    for (const auto& [path, difference] : differences_) {
      if (is_written(difference) && snapshot_.lower().rules().masks(path))
        strays_->merge(as_committed(snapshot_, path, difference).words(false));
    }
    return *strays_;
  }

  const Snapshot& snapshot_;
  const Differences& differences_;
  std::optional<Words> strays_;
};

}  // namespace

std::optional<AbsolutePath> source_of_values(const Snapshot& snapshot, const AbsolutePath& path,
                                             const Difference& difference) {
  const rules::FileRules& rules = snapshot.lower().rules();
  if ((!difference.host && !difference.from) || !rules.masks(path)) return std::nullopt;
  if (difference.from && rules.masks(*difference.from)) return *difference.from;
  return difference.host ? std::optional(path) : std::nullopt;
}

bool holds_credentials(const Snapshot& snapshot, const AbsolutePath& path) {
  return snapshot.lower().rules().masks(path) &&
         text_of(open_shown(snapshot, path)) != text_of(open_host(path));
}

std::map<AbsolutePath, std::string> find_lost_credentials(const Snapshot& snapshot,
                                                          const Differences& differences) {
  std::map<AbsolutePath, std::string> losses;
  LossFinder finder(snapshot, differences);
  for (const auto& [path, difference] : differences) {
    if (!difference.live() || difference.hidden || !difference.host || !difference.host->is_regular())
      continue;
    if (!snapshot.lower().rules().masks(path)) continue;
    if (auto reason = finder.loss_in(path, difference)) losses.emplace(path, std::move(*reason));
  }
  return losses;
}

}  // namespace escrow::fs
