#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace escrow::terminal {

// Follows a program's output to know how it leaves a terminal: on the alternate screen, with the cursor
// hidden, reporting the mouse, and so on. A program that is killed cannot put these back itself.
// Holds no pointer, so it can live in memory that processes share.
class ScreenModes {
 public:
  // Output may be cut anywhere.
  void observe(std::string_view output);

  // What returns the terminal to normal; empty if it is there.
  std::string undo() const;

  // Whether other output may come now, in the middle of no sequence or character.
  bool is_between_sequences() const { return state_ == State::text && unfinished_bytes_ == 0; }

  // Whether none of the modes that full-screen programs use is set.
  bool is_plain() const { return changed_private_modes_ == 0 && !scroll_region_; }

 private:
  enum class State : uint8_t { text, escape, control_sequence, control_string };

  void after_escape(char c);
  void end_control_sequence(char final);
  void set_private_mode(uint64_t number, bool on);

  State state_ = State::text;
  int unfinished_bytes_ = 0;  // of a UTF-8 character
  std::array<char, 64> parameters_ = {};
  size_t parameters_size_ = 0;

  uint32_t changed_private_modes_ = 0;
  int keyboard_protocols_ = 0;
  bool modified_keys_ = false;
  bool application_keypad_ = false;
  bool line_drawing_ = false;
  bool scroll_region_ = false;
  bool styled_ = false;
};

}  // namespace escrow::terminal
