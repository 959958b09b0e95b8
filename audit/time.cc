#include "audit/time.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

namespace escrow::audit {

Milliseconds from_log_time(std::string_view text) {
  using namespace std::chrono;
  if (text.size() != sizeof "2026-03-01T14:05:09.000Z" - 1) return 0;
  const auto field = [&](size_t start, size_t size) {
    int value = 0;
    for (const char digit : text.substr(start, size)) value = value * 10 + (digit - '0');
    return value;
  };
  const sys_days date = year(field(0, 4)) / field(5, 2) / field(8, 2);
  return (date.time_since_epoch() + hours(field(11, 2)) + minutes(field(14, 2)) + seconds(field(17, 2)) +
          milliseconds(field(20, 3)))
      .count();
}

std::string to_log_time(Milliseconds time) {
  time = std::max<Milliseconds>(time, 0);
  const std::time_t seconds = time / 1000;
  std::tm parts = {};
  std::array<char, 32> text;
  const size_t size = std::strftime(text.data(), text.size(), "%FT%T", ::gmtime_r(&seconds, &parts));
  return fmt::format("{}.{:03}Z", std::string_view(text.data(), size), time % 1000);
}

}  // namespace escrow::audit
