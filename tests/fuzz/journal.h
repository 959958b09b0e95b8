#pragma once

#include "base/text.h"
#include "fs/overlay/frames.h"
#include "fs/overlay/journal.h"
#include "fs/overlay/tree.h"
#include "tests/fuzz/expect.h"
#include "tests/fuzz/memory_file.h"

namespace escrow::fuzz {

// Nothing if the journal is refused.
inline std::optional<fs::Update> load_journal(std::string_view bytes) {
  const MemoryFile file(bytes);
  fs::Tree tree;
  try {
    fs::Journal(file.path(), false).load([&](const fs::Update& update) {
      tree.apply(update);
      tree.collect();
    });
  } catch (const Error&) {
    return std::nullopt;
  }
  for (const auto& [id, node] : tree.nodes()) {
    fs::Tree::path_of(*node);  // would not return if directories made a ring
  }
  return tree.as_update();
}

// A whole file, or else payloads with a byte 0xfe between them. No search would find their checksums.
inline void journal(std::string_view input) {
  std::string frames;
  for (const std::string_view payload : split(input, '\xfe')) frames += fs::framed(payload);
  const auto state =
      load_journal(input.starts_with("escrowfs") ? std::string(input) : fs::sealed_file(frames));
  if (!state) return;
  const auto again = load_journal(fs::sealed_file(fs::state_frame(*state)));
  expect(again && again->versions.size() == state->versions.size() &&
             again->entries.size() == state->entries.size() && again->bases.size() == state->bases.size(),
         "what was loaded survives being written as one state");
}

}  // namespace escrow::fuzz
