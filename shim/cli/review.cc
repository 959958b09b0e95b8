#include "base/text.h"
#include "shim/cli/selection.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/views/interactive_review.h"
#include "shim/web/site.h"

namespace escrow::cli {
namespace {

[[noreturn]] void serve(const session::Session& session, const std::string& port_text) {
  const std::optional<uint64_t> port = parse_number(port_text);
  if (!port || *port > UINT16_MAX) fail_usage("--port takes a number up to 65535, not '{}'", port_text);
  web::Site site(session, terminal::observer());
  const web::Server server(*port);
  terminal::Output({}).line(server.url());
  terminal::say(fmt::format("session {} is at that address until you press Ctrl-C", session.name()));
  server.serve([&](const web::Request& request) { return site.answer(request); });
}

int review(const Arguments& arguments) {
  if (arguments.has("--port") && !arguments.has("--web")) fail_usage("--port goes with --web");
  if (arguments.has("--web") && !arguments.operands.empty())
    fail_usage("--web shows every change, and takes no path");
  const session::Session session = session_to_review(arguments);
  if (arguments.has("--web")) serve(session, arguments.value("--port").value_or("0"));
  const views::ReviewOptions options = {.paths = selected_paths(arguments, session)};
  const review::ReviewStatus status = views::review_interactively(session, options);
  return status == review::ReviewStatus::done      ? kDone
         : status == review::ReviewStatus::stopped ? kNeedsDecision
                                                   : kFailed;
}

}  // namespace

Verb review_verb() {
  return {.name = "review",
          .summary = "Go through the changes and decide on each, in the terminal or in a browser",
          .operands = Verb::Operands::names,
          .operands_help = "[PATH...]",
          .examples = {"", "src/", "--web"},
          .flags = session_flags({{"--web", "", "Serve a page on 127.0.0.1, and print its address"},
                                  {"--port", "PORT", "With --web: this port, and not any free one"}}),
          .act = review};
}

}  // namespace escrow::cli
