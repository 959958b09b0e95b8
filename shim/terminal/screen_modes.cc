#include "shim/terminal/screen_modes.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/text.h"

namespace escrow::terminal {
namespace {

struct PrivateMode {
  uint64_t number;
  bool normally_on;
};

// In the order in which they are undone.
constexpr std::array<PrivateMode, 16> kPrivateModes = {{
    {2026, false},  // updates are held back
    {1049, false},  // alternate screens
    {1047, false},
    {47, false},
    {1, false},     // cursor keys
    {7, true},      // wrapping
    {25, true},     // the cursor shows
    {1000, false},  // mouse reports
    {1002, false},
    {1003, false},
    {1005, false},
    {1006, false},
    {1015, false},
    {1004, false},  // focus reports
    {2004, false},  // bracketed paste
    {2031, false},  // colour scheme reports
}};

constexpr char kEscape = '\x1b';
constexpr char kCancel = '\x18';
constexpr int kMostKeyboardProtocols = 64;

}  // namespace

void ScreenModes::observe(std::string_view output) {
  for (const char c : output) {
    const int marks = std::countl_one(static_cast<unsigned char>(c));
    unfinished_bytes_ = std::max(marks == 1 ? unfinished_bytes_ - 1 : marks - 1, 0);
    if (c == kEscape) {
      state_ = State::escape;
    } else if (c == kCancel || (c == '\a' && state_ == State::control_string)) {
      state_ = State::text;
    } else if (state_ == State::escape) {
      after_escape(c);
    } else if (state_ == State::control_sequence) {
      // "ESC (" takes one character of any kind.
      if ((c >= '@' && c <= '~') || parameters_[0] == '(') {
        end_control_sequence(c);
      } else if (parameters_size_ < parameters_.size()) {
        parameters_[parameters_size_++] = c;
      }
    }
  }
}

void ScreenModes::after_escape(char c) {
  state_ = State::text;
  if (c == '[' || c == '(') {
    state_ = State::control_sequence;
    parameters_[0] = c;
    parameters_size_ = 1;
  } else if (std::string_view("]PX^_").find(c) != std::string_view::npos) {
    state_ = State::control_string;
  } else if (c == '=' || c == '>') {
    application_keypad_ = c == '=';
  } else if (c == 'c') {
    *this = ScreenModes();
  }
}

void ScreenModes::end_control_sequence(char final) {
  state_ = State::text;
  const std::string_view parameters(parameters_.data() + 1, parameters_size_ - 1);
  const char mark = parameters.empty() || parameters[0] < '<' ? '\0' : parameters[0];
  const std::string_view numbers = parameters.substr(mark ? 1 : 0);
  if (parameters_[0] == '(') {
    line_drawing_ = final != 'B';
  } else if (mark == '?' && (final == 'h' || final == 'l')) {
    for (const std::string_view number : split(numbers, ';')) {
      set_private_mode(parse_number(number).value_or(0), final == 'h');
    }
  } else if (mark == '>' && final == 'u') {
    keyboard_protocols_ = std::min(keyboard_protocols_ + 1, kMostKeyboardProtocols);
  } else if (mark == '<' && final == 'u') {
    keyboard_protocols_ -=
        static_cast<int>(std::min<uint64_t>(parse_number(numbers).value_or(1), keyboard_protocols_));
  } else if (mark == '>' && final == 'm' && numbers.starts_with('4')) {
    modified_keys_ = numbers == "4;1" || numbers == "4;2";
  } else if (!mark && final == 'm') {
    styled_ = numbers.find_first_not_of("0;") != std::string_view::npos;
  } else if (!mark && final == 'r') {
    scroll_region_ = !numbers.empty();
  }
}

void ScreenModes::set_private_mode(uint64_t number, bool on) {
  const auto mode = std::ranges::find(kPrivateModes, number, &PrivateMode::number);
  if (mode == kPrivateModes.end()) return;
  const uint32_t bit = 1U << (mode - kPrivateModes.begin());
  changed_private_modes_ =
      on == mode->normally_on ? changed_private_modes_ & ~bit : changed_private_modes_ | bit;
}

std::string ScreenModes::undo() const {
  std::string out;
  if (state_ != State::text) out += state_ == State::control_string ? "\x1b\\" : std::string(1, kCancel);
  if (keyboard_protocols_ > 0) out += fmt::format("\x1b[<{}u", keyboard_protocols_);
  if (modified_keys_) out += "\x1b[>4m";
  if (application_keypad_) out += "\x1b>";
  // Resetting the region sends the cursor home, so it is saved and restored.
  if (scroll_region_) out += "\0337\x1b[r\0338";
  for (size_t i = 0; i < kPrivateModes.size(); ++i) {
    const PrivateMode& mode = kPrivateModes[i];
    if (changed_private_modes_ >> i & 1)
      out += fmt::format("\x1b[?{}{}", mode.number, mode.normally_on ? 'h' : 'l');
  }
  if (line_drawing_) out += "\x1b(B";
  if (styled_) out += "\x1b[m";
  return out;
}

}  // namespace escrow::terminal
