#include "shim/views/json/status.h"
#include "session/open_session.h"
#include "shim/cli/selection.h"
#include "shim/terminal/observer.h"
#include "shim/views/log_summary.h"
#include "shim/views/ports.h"
#include "shim/views/summary.h"
#include "shim/views/withheld.h"

namespace escrow::cli {
namespace {

int status(const Arguments& arguments) {
  session::OpenSession opened(session_to_read(arguments), fs::Overlay::Access::read_only,
                              terminal::observer());
  const review::Review review(opened);
  terminal::Output out({.colour = paged_output(arguments).colour});
  const auto live = supervisor::live_status(opened.session()).value_or(supervisor::LiveStatus());
  if (arguments.has("--json")) {
    JsonObject json =
        views::status_json(review, review::summarize_log(opened.session(), opened.metadata()), live);
    if (arguments.has("--withheld"))
      json.objects("withheld",
                   views::withheld_as_json(review::find_withheld(opened.session(), opened.metadata())));
    const review::Authors authors(opened.session(), opened.metadata());
    views::print_with_changes(out, json, {{"changes", review.set().changes}}, opened.workspace(),
                              review.risks(), &authors);
  } else {
    views::show_summary(out, review, SIZE_MAX);
    for (const std::string& line : views::port_lines(opened.session(), live)) out.line("  " + line);
    views::show_stale_reads(out, review::find_stale_reads(opened.session(), opened.metadata()));
    if (arguments.has("--withheld"))
      views::show_withheld(out, review::find_withheld(opened.session(), opened.metadata()));
  }
  out.flush();
  return kDone;
}

}  // namespace

Verb status_verb() {
  return {.name = "status",
          .summary = "Show what a session has staged, and whom it has contacted",
          .examples = {"", "--withheld", "-s brisk-otter --json"},
          .flags = session_flags(
              {{"--withheld", "", "Also what the latest run wanted and did not get, with the flags"},
               kJsonFlag,
               kColourFlag}),
          .act = status};
}

}  // namespace escrow::cli
