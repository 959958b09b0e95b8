#include "review/content_search.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/digest.h"
#include "rules/risk_list.h"
#include "secrets/filter.h"
#include "session/masking.h"

namespace escrow::review {
namespace {

using Finds = std::map<std::string, std::string>;

constexpr size_t kMostFinds = 10'000;

std::vector<secrets::Needle> needles_for(const session::Session& session) {
  std::vector<secrets::Needle> needles;
  for (const std::string& placeholder : session::placeholders_of(session)) {
    // Nothing is replaced, but a needle takes what it shares with its replacement for public.
    std::string other = placeholder;
    for (char& c : other) c = c == 'x' ? 'y' : 'x';
    std::ranges::move(secrets::Needle::forms("placeholder", placeholder, other), std::back_inserter(needles));
  }
  return needles;
}

// Finds each invisible character with the few bytes before it, which tell one that is new from one that was
// there.
class InvisibleSearch {
 public:
  explicit InvisibleSearch(Finds& finds) : finds_(finds) {}

  void push(std::string_view piece) {
    if (is_first_) {
      is_binary_ = piece.substr(0, kBinaryTest).find('\0') != std::string_view::npos;
      if (piece.starts_with("\xef\xbb\xbf")) piece.remove_prefix(3);
      is_first_ = false;
    }
    if (is_binary_) return;
    const size_t seen = window_.size();
    window_ += piece;
    const std::string_view text = window_;
    for (size_t from = 0; finds_.size() < kMostFinds;) {
      const auto [offset, point] = rules::risk_list().find_invisible(text.substr(from));
      if (offset == std::string_view::npos) break;
      const size_t at = from + offset;
      const size_t start = at - std::min(at, kContext);
      // One that the last piece cut off starts within its last three bytes.
      if (at + 3 >= seen) {
        finds_[fmt::format("{}{:x}", text.substr(start, at - start), static_cast<uint32_t>(point))] =
            fmt::format("an invisible or direction-changing character (U+{:04X})",
                        static_cast<uint32_t>(point));
      }
      from = at + 1;
    }
    window_.erase(0, window_.size() - std::min(window_.size(), kContext + 3));
  }

 private:
  static constexpr size_t kBinaryTest = 8000;
  static constexpr size_t kContext = 8;

  Finds& finds_;
  std::string window_;
  bool is_first_ = true;
  bool is_binary_ = false;
};

}  // namespace

ContentSearch::ContentSearch(const session::Session& session)
    : scanner_(needles_for(session), secrets::Placeholders(random_bytes(kSha256Size))) {}

Finds ContentSearch::find(const Source& source, Depth depth) const {
  using Tokens = secrets::Filter::Tokens;
  Finds finds;
  if (depth == Depth::placeholders && scanner_.needles().empty()) return finds;
  const auto note = [&](const secrets::Find& found) {
    if (found.is_bound) {
      finds[std::string(found.text)] = "a placeholder, which is not the real credential";
    } else if (finds.size() < kMostFinds) {
      finds.try_emplace(std::string(found.text), fmt::format("a credential ({})", found.name));
    }
    return false;
  };
  secrets::Filter filter(scanner_, depth == Depth::placeholders ? Tokens::ignore : Tokens::report, note);
  InvisibleSearch invisible(finds);
  source([&](std::string_view piece) {
    filter.push(piece);
    if (depth == Depth::everything) invisible.push(piece);
  });
  filter.push("", true);
  return finds;
}

std::vector<std::string> ContentSearch::find_new(const Source& before, const Source& after,
                                                 Depth depth) const {
  const Finds now = find(after, depth);
  if (now.empty()) return {};
  const Finds earlier = find(before, depth);
  std::vector<std::string> descriptions;
  for (const auto& [text, metadata] : now) {
    if (earlier.contains(text)) continue;
    // One of each kind says enough.
    const std::string_view kind = std::string_view(metadata).substr(0, metadata.find('('));
    if (std::ranges::none_of(descriptions, [&](const std::string& each) { return each.starts_with(kind); }))
      descriptions.push_back(metadata);
  }
  if (descriptions.empty() && now.size() >= kMostFinds)
    descriptions.emplace_back("more credentials or invisible characters than can be compared");
  return descriptions;
}

}  // namespace escrow::review
