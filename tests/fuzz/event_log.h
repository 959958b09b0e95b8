#pragma once

#include <zstd.h>

#include <algorithm>

#include "audit/encoding.h"
#include "audit/log_reader.h"
#include "audit/record.h"
#include "base/text.h"
#include "tests/fuzz/expect.h"
#include "tests/fuzz/memory_file.h"

namespace escrow::fuzz {

// All the lines before any damage.
inline std::string read_log(std::string_view bytes) {
  const MemoryFile file(bytes);
  audit::LogReader reader(file.path());
  std::string text;
  try {
    while (const auto line = reader.next()) {
      text.append(*line).push_back('\n');
      const audit::Record record(*line);
      record.is_denied();
      record.time();
      const std::string written = '{' + audit::encode(record.event()) + '}';
      expect('{' + audit::encode(audit::Record(written).event()) + '}' == written,
             "an event survives being written");
    }
  } catch (const Error&) {
    return text;
  }
  return text;
}

// The input is tried as a whole file, as a sealed frame, and as a block's text.
inline void event_log(std::string_view input) {
  const auto sealed = [](std::string_view frame, uint64_t events) {
    audit::LogEnd end;
    return audit::seal_block(end, frame, events);
  };
  read_log(input);
  read_log(sealed(input, 1));
  std::string frame(ZSTD_compressBound(input.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), input.data(), input.size(), 1));
  expect(input.starts_with(read_log(sealed(frame, std::ranges::count(input, '\n')))),
         "lines come out as they went in");
}

}  // namespace escrow::fuzz
