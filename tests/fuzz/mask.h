#pragma once

#include "secrets/masker.h"
#include "tests/fuzz/expect.h"

namespace escrow::fuzz {

inline void mask_with(const secrets::Masker& masker, std::string_view input) {
  const std::string_view text = input.substr(0, input.find('\0'));
  const secrets::Masker::Masked masked = masker.mask(text);
  expect(masked.text.size() == text.size(), "a masked file keeps its length");
  for (const secrets::Span& span : masked.spans) {
    expect(span.start < span.end && span.end <= text.size(), "a credential lies within the file");
  }
  expect(masker.restore(masked.text, text) == text,
         "every real value comes back to a file that was not edited");
  const std::string edited = std::string(input.substr(text.size())) + masked.text;
  expect(masker.restore(edited, text).size() == edited.size(), "an edit keeps its length");
}

// A file of settings and, after a NUL, an edit of it.
inline void mask(std::string_view input) {
  constexpr std::string_view kKey = "0123456789abcdef0123456789abcdef";
  static const secrets::Masker by_line(kKey, secrets::MaskVersion::by_line);
  static const secrets::Masker by_syntax(kKey, secrets::MaskVersion::by_syntax);
  mask_with(by_line, input);
  mask_with(by_syntax, input);
}

}  // namespace escrow::fuzz
