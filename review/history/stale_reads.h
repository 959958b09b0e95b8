#pragma once

#include <vector>

#include "base/json_writer.h"
#include "session/session.h"
#include "shim/terminal/output.h"

// Files that the command read and left alone, and that the person has changed since. No commit conflicts with
// those, yet the command's work may rest on their old text. The log says when each was last read, and the
// host when it last changed, so a run pays nothing for this.
namespace escrow::review {

// One line of the summary, or none.
void show_stale_reads(terminal::Output& out, const session::Session& session,
                      const session::Metadata& metadata);

std::vector<AbsolutePath> stale_read_paths(const session::Session& session,
                                           const session::Metadata& metadata);

// The `stale_reads` of the JSON that `status` prints.
std::vector<JsonObject> stale_reads_as_json(const session::Session& session,
                                            const session::Metadata& metadata);

}  // namespace escrow::review
