#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "review/review.h"
#include "shim/terminal/output.h"

namespace escrow::views {

// A line for each work tree of the command's that no commit applies.
void show_work_trees(terminal::Output& out, const review::Review& review);

// What a session has staged and whom it has spoken to. At most `most_files` ordinary changes are listed;
// conflicts always are, and so is each reason for a risk.
void show_summary(terminal::Output& out, const review::Review& review, size_t most_files);

// "4 files changed (+120 -31), 1 deleted, 2 git commits", not yet escaped.
std::string headline(const AbsolutePath& workspace, std::span<const fs::Change> changes,
                     std::span<const fs::BranchChange> branches);

// An item's mark, its name, and its risks, conflict or size.
std::string line_for(const terminal::Output& out, const review::Item& item);

// A line for each item with a change that is `wanted`, but for ordinary work in git. Empty wants all.
void list_items(terminal::Output& out, const review::Review& review,
                const std::function<bool(const fs::Change&)>& wanted, size_t most_files);

// The `moved` of the JSON that `status` prints.
std::vector<JsonObject> host_moves_as_json(const review::Review& review);

// Prints the object of `status` or `commit`: the members of `rest`, and then each list of changes under its
// key. Those can be long, and are never held whole.
using ChangeLists = std::initializer_list<std::pair<std::string_view, std::span<const fs::Change>>>;
void print_json(terminal::Output& out, const review::Review& review, const JsonObject& rest,
                ChangeLists lists);

}  // namespace escrow::views
