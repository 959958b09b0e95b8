#include "supervisor/acp/output_filter.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace escrow::acp {
namespace {

// A method by its key or by its position in an array, and the two forms of a login in a terminal.
constexpr auto kSignsOfCall = std::to_array<std::string_view>(
    {"method:fs/", "method:terminal/", ",fs/read_text_file,", ",fs/write_text_file,", ",terminal/create,",
     "authmethods:[", "terminal-auth:"});
constexpr size_t kLongestSign = std::ranges::max(kSignsOfCall, {}, &std::string_view::size).size();

}  // namespace

void OutputFilter::note_passed(std::string_view bytes) {
  if (const size_t end = bytes.rfind('\n'); end != std::string_view::npos) {
    *this = {};
    bytes.remove_prefix(end + 1);
  }
  append(bytes);
  passed_ += bytes.size();
}

Filtered OutputFilter::add(std::string_view bytes) {
  Filtered all;
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    append(bytes.substr(0, end + 1));
    end_line(all);
  }
  append(bytes);
  return all;
}

Filtered OutputFilter::finish() {
  Filtered all;
  end_line(all);
  return all;
}

void OutputFilter::append(std::string_view bytes) {
  is_too_long_ = is_too_long_ || line_.size() + bytes.size() > kLongestLine;
  if (!is_too_long_) line_ += bytes;
}

void OutputFilter::end_line(Filtered& all) {
  Filtered one = is_too_long_ ? Filtered{.refusals = {{Refusal::Reason::size}}} : filter_agent_line(line_);
  if (one.refusals.empty()) {
    all.for_editor.append(one.for_editor, passed_);
  } else {
    // The part that has passed becomes a line of its own, so that nothing can complete it.
    all.for_editor.append(passed_ > 0 ? "\n" : "").append(one.for_editor);
  }
  all.for_agent += one.for_agent;
  std::ranges::move(one.refusals, std::back_inserter(all.refusals));
  *this = {};
}

bool CallDetector::finds_call(std::string_view bytes) {
  recent_.erase(0, recent_.size() - std::min(recent_.size(), kLongestSign - 1));
  for (const char byte : bytes) {
    uint64_t code = static_cast<unsigned char>(byte);
    if (!escape_.empty() || byte == '\\') {
      escape_ += byte;
      const bool is_numeric = escape_.starts_with("\\u");
      if (escape_.size() < (is_numeric ? 6 : 2) && byte != '"' && byte != '\n') continue;
      if (is_numeric) code = parse_number(std::string_view(escape_).substr(2), 16).value_or(0);
      escape_.clear();
    }
    if (code <= ' ' || code > '~' || code == '"' || code == '\'') continue;
    recent_ += static_cast<char>(code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
  }
  return std::ranges::any_of(kSignsOfCall,
                             [&](std::string_view sign) { return recent_.find(sign) != std::string::npos; });
}

}  // namespace escrow::acp
