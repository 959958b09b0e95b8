#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "secrets/credentials.h"
#include "secrets/settings_text.h"

namespace escrow::secrets {

// Stands placeholders in for the credentials in a file of settings, and takes them out again. A credential is
// known by its key's name, its format, or its place in a URL. Its placeholder is the one that a binding of
// the same value gets.
class Masker {
 public:
  struct Masked {
    std::string text;         // of the same length
    std::vector<Span> spans;  // that were replaced, in order
  };

  // `key` is that of `Credentials`.
  explicit Masker(std::string_view key) : formats_({}, key) {}

  Masked mask(std::string_view text) const;

  // `edited` with each value of `original` back wherever its placeholder stands under the same sections and
  // keys as before, and beside the same hosts.
  std::string restore(std::string_view edited, std::string_view original) const;

 private:
  Credentials formats_;
};

}  // namespace escrow::secrets
