#pragma once

#include <vector>

#include "base/json_writer.h"
#include "review/history/log_summary.h"
#include "review/history/stale_reads.h"
#include "shim/terminal/output.h"

// The lines of a session's summary that come from its log.
namespace escrow::views {

// The network, limits and refusals, and then the log's head hash or its damage.
void show_log_summary(terminal::Output& out, const review::LogSummary& summary);

// What to add to a headline if forwarded ports were used, since nothing that passes those is staged. Not
// escaped.
std::string forwarded_note(const review::LogSummary& summary);

// One line, or none.
void show_stale_reads(terminal::Output& out, const std::vector<review::StaleRead>& stale);

// The `stale_reads` of the JSON that `status` prints.
std::vector<JsonObject> stale_reads_as_json(const std::vector<review::StaleRead>& stale);

}  // namespace escrow::views
