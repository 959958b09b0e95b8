#include "shim/views/paragraph.h"

#include <algorithm>

#include "base/text.h"

namespace escrow::views {
namespace {

using terminal::Style;

constexpr size_t kMostLines = 200;
constexpr size_t kMostSubjects = 200'000;
constexpr size_t kLongestText = 240;

std::string shortened(std::string_view text) {
  if (text.size() <= kLongestText) return std::string(text);
  size_t end = kLongestText;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80) --end;
  return fmt::format("{} (and {} more)", text.substr(0, end), counted(text.size() - end, "byte"));
}

std::string after(std::string_view gap, std::string_view text) {
  return text.empty() ? "" : std::string(gap).append(text);
}

std::string key_of(const Deed& deed) {
  return std::string(deed.verb).append(1, '\0').append(deed.program).append(1, '\0').append(deed.group);
}

size_t hash_of(const std::string& key, const Deed& deed) {
  return std::hash<std::string>()(key) * 31 + std::hash<std::string>()(deed.subject);
}

}  // namespace

void StoryLines::heading(review::Milliseconds time, Style style, std::string_view text,
                         std::string_view detail) {
  out_.line(fmt::format("{} {}{}", clock(time), out_.styled(style, shortened(text)),
                        out_.styled(Style::dim, after("  ", detail))));
}

void StoryLines::deed(const Deed& deed) {
  const std::string program = deed.program.empty() ? "" : '[' + deed.program + ']';
  out_.line(fmt::format("{}   {} {}{}", clock(deed.time),
                        out_.styled(deed.style, fmt::format("{:7}", deed.verb)),
                        printable(shortened(deed.subject)),
                        out_.styled(Style::dim, after("  ", shortened(deed.detail)) + after("  ", program))));
}

std::string StoryLines::clock(review::Milliseconds time) {
  const std::string_view text = review::to_local_time(time);
  const size_t space = text.find(' ');
  if (text.substr(0, space) != day_) {
    day_ = text.substr(0, space);
    out_.line(out_.painted(Style::dim, day_));
  }
  return out_.painted(Style::dim, text.substr(space + 1));
}

void Paragraph::add(Deed deed) {
  std::string key = key_of(deed);
  const size_t hash = hash_of(key, deed);
  Group& group = groups_[std::move(key)];
  if (group.deeds++ == 0) group.shared = deed.subject;
  if (seen_.insert(hash).second) {
    ++group.subjects;
    group.shared.erase(std::ranges::mismatch(group.shared, deed.subject).in1, group.shared.end());
    if (group.subjects <= deed.most_lines) lines_.push_back({std::move(deed), &group});
  } else if (group.subjects <= deed.most_lines) {
    const auto same = [&](const Line& line) {
      return line.group == &group && line.deed.subject == deed.subject;
    };
    if (const auto line = std::find_if(lines_.rbegin(), lines_.rend(), same); line != lines_.rend())
      ++line->repeats;
  }
}

bool Paragraph::has(const Deed& deed) const {
  return seen_.contains(hash_of(key_of(deed), deed));
}

bool Paragraph::take_back(const Deed& deed) {
  if (!has(deed)) return false;
  const std::string key = key_of(deed);
  Group& group = groups_[key];
  const auto line = std::ranges::find_if(
      lines_, [&](const Line& each) { return each.group == &group && each.deed.subject == deed.subject; });
  if (line == lines_.end() || group.subjects > line->deed.most_lines) return false;
  --group.subjects;
  group.deeds -= line->repeats;
  lines_.erase(line);
  seen_.erase(hash_of(key, deed));
  return true;
}

bool Paragraph::is_full() const {
  return std::max(lines_.size(), groups_.size()) >= kMostLines || seen_.size() >= kMostSubjects;
}

void Paragraph::print(StoryLines& lines) {
  for (Line& line : lines_) {
    Deed& deed = line.deed;
    Group& group = *line.group;
    const bool counts_subjects = deed.noun == "file";
    if (group.subjects > deed.most_lines) {
      if (group.deeds == 0) continue;
      const std::string place = group.shared.substr(0, group.shared.rfind('/') + 1);
      deed.subject = counted(counts_subjects ? group.subjects : group.deeds, deed.noun) +
                     after(counts_subjects ? " in " : " to ", place);
      deed.detail.clear();
      group.deeds = 0;
    } else if (line.repeats > 1 && !counts_subjects) {
      deed.detail = fmt::format("{} times{}", with_commas(line.repeats), after("; first: ", deed.detail));
    }
    lines.deed(deed);
  }
  *this = {};
}

}  // namespace escrow::views
