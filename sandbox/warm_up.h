#pragma once

#include <chrono>
#include <deque>
#include <string>

namespace escrow::sandbox {

// Lists the directories beneath one, breadth first, while the command starts. One listing tells the kernel of
// many files, which the command would otherwise ask about one by one. It opens no file.
class WarmUp {
 public:
  // Has nothing to do.
  WarmUp() = default;
  explicit WarmUp(std::string top);

  // Milliseconds until `step` is due, as poll(2) takes them.
  int delay() const;

  // Lists one directory.
  void step();

 private:
  std::deque<std::string> ahead_;
  std::chrono::steady_clock::time_point due_;
  size_t directories_ = 0;
  size_t names_ = 0;
};

}  // namespace escrow::sandbox
