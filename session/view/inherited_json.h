#pragma once

#include <string>
#include <vector>

#include "base/path.h"
#include "secrets/masker.h"

namespace escrow::session {

// The JSON object `text`, with those of `keys` added that the host's `file` has, their credentials masked.
// A key that starts with a slash is a JSON pointer, in which `${PROJECT}` stands for each of `projects`.
// If either is no JSON object, `text` stays as it is.
std::string with_inherited(const std::string& text, const AbsolutePath& file,
                           const std::vector<std::string>& keys, const std::vector<std::string>& projects,
                           secrets::MaskVersion version);

}  // namespace escrow::session
