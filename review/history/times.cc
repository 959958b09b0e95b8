#include "review/history/times.h"

#include <array>
#include <chrono>
#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "rules/limits.h"

namespace escrow::review {
namespace {

std::string formatted(const std::tm& parts, const char* format) {
  std::array<char, 32> text;
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

// Takes ".25" or the like off `rest`.
Milliseconds take_fraction(std::string_view& rest) {
  if (!rest.starts_with('.')) return 0;
  const size_t end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
  const std::string digits = std::string(rest.substr(1, end - 1)) + "000";
  rest.remove_prefix(end);
  return static_cast<Milliseconds>(parse_number(digits.substr(0, 3)).value_or(0));
}

std::optional<Milliseconds> parse_date(const std::string& text, const char* format, std::time_t now) {
  std::tm parts = {};
  ::localtime_r(&now, &parts);
  parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
  parts.tm_isdst = -1;
  const char* const end = ::strptime(text.c_str(), format, &parts);
  if (end == nullptr) return std::nullopt;
  std::string_view rest = end;
  const Milliseconds fraction = take_fraction(rest);
  std::tm zone = {};
  const char* const after_zone = rest.empty() ? "" : ::strptime(std::data(rest), "%z", &zone);
  if (after_zone == nullptr || *after_zone != '\0') return std::nullopt;
  const auto seconds = [&](std::tm copy) {
    return rest.empty() ? std::mktime(&copy) : ::timegm(&copy) - zone.tm_gmtoff;
  };
  const bool has_day = std::string_view(format).starts_with("%Y");
  if (!has_day && seconds(parts) > now) --parts.tm_mday;
  return seconds(parts) * 1000 + fraction;
}

}  // namespace

const std::string& to_local_time(Milliseconds time) {
  thread_local std::time_t second = -1;
  thread_local std::string text;
  if (second != time / 1000) {
    second = time / 1000;
    std::tm parts = {};
    text = formatted(*::localtime_r(&second, &parts), "%F %T");
  }
  return text;
}

std::optional<Milliseconds> parse_moment(std::string_view text) {
  using namespace std::chrono;
  const Milliseconds now = duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
  text = trim(text);
  for (const char* format : {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M",
                             "%Y-%m-%d", "%H:%M:%S", "%H:%M"}) {
    if (const auto moment = parse_date(std::string(text), format, now / 1000)) return moment;
  }
  if (text.ends_with("ago")) text.remove_suffix(3);
  try {
    return now - rules::parse_duration(text).count();
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

}  // namespace escrow::review
