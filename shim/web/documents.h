#pragma once

#include <cstddef>

#include "base/json_writer.h"
#include "review/history/activity.h"
#include "review/review.h"

// The review model as the page reads it. Each text is escaped first, as for a terminal.
namespace escrow::web {

JsonObject review_document(const review::Review& review);

// With about `most_lines` lines at most.
JsonObject item_document(const review::Review& review, const review::Item& item, size_t most_lines);

// What the running command waits for.
std::vector<JsonObject> question_documents(const session::Session& session);

// The moments from number `first` on, and every host.
JsonObject activity_document(const review::Activity& activity, size_t first);

}  // namespace escrow::web
