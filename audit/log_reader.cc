#include "audit/log_reader.h"

#include <fcntl.h>

#include "base/file.h"

namespace escrow::audit {

LogReader::LogReader(const AbsolutePath& path, LogEnd start)
    : file_(open_file(path, O_RDONLY)), cursor_(file_.get(), path.str(), std::move(start)), moves_(path) {}

std::optional<std::string_view> LogReader::next() {
  if (position_ == text_.size()) {
    const std::optional<std::string> frame = cursor_.next_frame();
    if (!frame) return std::nullopt;
    std::optional<std::string> text = lines_in(*frame);
    if (!text) cursor_.fail_damaged("the block before is too large, or does not hold lines");
    text_ = std::move(*text);
    position_ = 0;
  }
  const size_t start = position_;
  position_ = text_.find('\n', start) + 1;
  const std::string_view line = std::string_view(text_).substr(start, position_ - start - 1);
  if (!moves_.cover(end().events)) return line;
  return moved_line_ = moves_.moved_line(line, end().events);
}

}  // namespace escrow::audit
