#include "review/content_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/digest.h"
#include "rules/risk_list.h"
#include "secrets/filter.h"
#include "session/masking.h"

namespace escrow::review {
namespace {

constexpr size_t kMostFindings = 10'000;

std::vector<secrets::Needle> needles_for(const session::Session& session) {
  std::vector<secrets::Needle> needles;
  for (const std::string& placeholder : session::placeholders_of(session)) {
    // A needle treats what it shares with its replacement as public, so give it one that shares nothing.
    std::string other = placeholder;
    for (char& c : other) c = c == 'x' ? 'y' : 'x';
    std::ranges::move(secrets::Needle::forms("placeholder", placeholder, other), std::back_inserter(needles));
  }
  return needles;
}

}  // namespace

// Findings each invisible character with the few bytes before it, which tell one that is new from one that
// was there.
class ContentSearch::InvisibleSearch {
 public:
  explicit InvisibleSearch(Findings& findings) : findings_(findings) {}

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
    for (size_t from = 0; findings_.size() < kMostFindings;) {
      const auto [offset, point] = rules::risk_list().find_invisible(text.substr(from));
      if (offset == std::string_view::npos) break;
      const size_t at = from + offset;
      const size_t start = at - std::min(at, kContext);
      // One that the last piece cut off starts within its last three bytes.
      if (at + 3 >= seen) {
        findings_[fmt::format("{}{:x}", text.substr(start, at - start), static_cast<uint32_t>(point))] = {
            Finding::Kind::invisible, fmt::format("an invisible or direction-changing character (U+{:04X})",
                                                  static_cast<uint32_t>(point))};
      }
      from = at + 1;
    }
    window_.erase(0, window_.size() - std::min(window_.size(), kContext + 3));
  }

 private:
  static constexpr size_t kBinaryTest = 8000;
  static constexpr size_t kContext = 8;

  Findings& findings_;
  std::string window_;
  bool is_first_ = true;
  bool is_binary_ = false;
};

ContentSearch::ContentSearch(const session::Session& session)
    : scanner_(needles_for(session), secrets::Placeholders(random_bytes(kSha256Size))) {}

ContentSearch::Findings ContentSearch::find(const Source& source, Depth depth) const {
  using Tokens = secrets::Filter::Tokens;
  Findings findings;
  if (depth == Depth::placeholders && scanner_.needles().empty()) return findings;
  const auto note = [&](const secrets::Find& found) {
    if (found.is_bound) {
      findings[std::string(found.text)] = {Finding::Kind::placeholder, std::string(kPlaceholderFinding)};
    } else if (findings.size() < kMostFindings) {
      findings.try_emplace(std::string(found.text),
                           Finding{Finding::Kind::credential, fmt::format("a credential ({})", found.name)});
    }
    return false;
  };
  secrets::Filter filter(scanner_, depth == Depth::placeholders ? Tokens::ignore : Tokens::report, note);
  InvisibleSearch invisible(findings);
  source([&](std::string_view piece) {
    filter.push(piece);
    if (depth == Depth::everything) invisible.push(piece);
  });
  filter.push("", true);
  return findings;
}

std::vector<std::string> ContentSearch::find_new(const Source& before, const Source& after,
                                                 Depth depth) const {
  const Findings now = find(after, depth);
  if (now.empty()) return {};
  const Findings earlier = find(before, depth);
  std::vector<std::string> descriptions;
  std::set<Finding::Kind> kinds;  // one finding of each kind is enough
  for (const auto& [text, finding] : now) {
    if (!earlier.contains(text) && kinds.insert(finding.kind).second)
      descriptions.push_back(finding.description);
  }
  if (descriptions.empty() && now.size() >= kMostFindings)
    descriptions.emplace_back("more credentials or invisible characters than can be compared");
  return descriptions;
}

}  // namespace escrow::review
