#pragma once

#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "rules/file_rules.h"
#include "rules/policy.h"

namespace escrow::session {

// What would happen to one request or path. No text here is escaped.
struct Answer {
  JsonObject json;
  std::string decision;
  std::string explanation;
};

// `question` is "[METHOD ]URL" or a path, as a person would type it. What `sensitive` masks is sensitive; it
// may be null. Throws `UsageError`.
Answer check(std::string_view question, const rules::Policy& policy, const rules::FileRules& view,
             const rules::FileRules* sensitive);

}  // namespace escrow::session
