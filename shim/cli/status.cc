#include "shim/cli/selection.h"
#include "shim/gates/pending.h"
#include "shim/history/stale_reads.h"
#include "shim/review/staged.h"
#include "shim/review/summary.h"

namespace escrow::cli {
namespace {

int status(const Arguments& arguments) {
  review::Staged staged(session_to_read(arguments), fs::Overlay::Access::read_only);
  const review::Review review(staged);
  console::Output out({.colour = paged_output(arguments).colour});
  if (arguments.has("--json")) {
    JsonObject json;
    json.text("session", staged.session().name()).text("workspace", staged.workspace().str());
    json.flag("running", staged.session().running());
    json.objects("stale_reads", history::stale_reads_as_json(staged.session(), staged.description()));
    json.objects("moved", review::host_moves_as_json(review));
    std::vector<JsonObject> pending;
    for (const gates::Pending& each : gates::list(staged.session())) pending.push_back(each.json());
    json.objects("pending", pending);
    review::print_json(out, review, json, {{"changes", review.set().changes}});
  } else {
    review::show_summary(out, review, SIZE_MAX);
    history::show_stale_reads(out, staged.session(), staged.description());
  }
  out.flush();
  return kDone;
}

}  // namespace

Verb status_verb() {
  return {.name = "status",
          .summary = "Show what a session has staged, and whom it has contacted",
          .examples = {"", "-s brisk-otter --json"},
          .flags = session_flags({kJsonFlag, kColourFlag}),
          .act = status};
}

}  // namespace escrow::cli
