#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "audit/log_block.h"
#include "audit/record.h"
#include "base/path.h"

namespace escrow::audit {

// Some of a log's events, in their order, compressed. Saved beside the log, it spares the next reader all
// others. That file is a cache: one that is damaged, or of another log, format or `filter`, counts as none.
class Excerpt {
 public:
  // `filter` is any text that stands for the choice of events.
  Excerpt(AbsolutePath log, std::string_view filter);

  // Takes the saved events, and returns where the log went on then: its start, if there are none.
  LogEnd load();

  // `last_block` is where the log's latest block begins that it was taken from. Throws `Error`.
  void save(off_t last_block);

  void add(const Record& record);
  uint64_t size() const { return size_; }
  void for_each(const std::function<void(const Record&)>& visit) const;

 private:
  AbsolutePath path() const { return AbsolutePath(log_.str() + ".excerpt"); }
  LogEnd end_of_block(off_t block) const;
  void compress_pending();

  const AbsolutePath log_;
  const std::string filter_;
  std::string frames_;
  std::string pending_;
  uint64_t size_ = 0;
};

}  // namespace escrow::audit
