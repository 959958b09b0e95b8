#include "session/open_session.h"
#include "shim/cli/selection.h"
#include "shim/terminal/observer.h"
#include "shim/views/patch_view.h"

namespace escrow::cli {
namespace {

fs::PatchFormat format_of(const Arguments& arguments) {
  if (arguments.has("--stat") && arguments.has("--name-status"))
    fail_usage("give --stat or --name-status, not both");
  if (arguments.has("--stat")) return fs::PatchFormat::stat;
  return arguments.has("--name-status") ? fs::PatchFormat::name_status : fs::PatchFormat::patch;
}

int diff(const Arguments& arguments) {
  session::OpenSession opened(session_to_read(arguments), fs::Overlay::Access::read_only,
                              terminal::observer());
  const fs::PatchOptions options = {.workspace = opened.workspace(),
                                    .paths = selected_paths(arguments, opened.session()),
                                    .all = arguments.has("--all"),
                                    .format = format_of(arguments),
                                    .since = arguments.value("--since")};
  terminal::Output out(paged_output(arguments));
  views::show_patch(out, opened, options);
  out.flush();
  return kDone;
}

}  // namespace

Verb diff_verb() {
  return {.name = "diff",
          .summary = "Print the staged changes as a patch that `git apply` takes",
          .operands = Verb::Operands::names,
          .operands_help = "[PATH...]",
          .examples = {"--stat", "src/ > agent.patch", "--since tests-pass"},
          .flags = session_flags({{"--stat", "", "Only how much of each file changed"},
                                  {"--name-status", "", "Only names and kinds of change"},
                                  {"--all", "", "Include .git, checkouts and what git ignores"},
                                  {"--since", "NAME", "Compare with a checkpoint, and not with your files"},
                                  kColourFlag,
                                  kNoPagerFlag}),
          .act = diff};
}

}  // namespace escrow::cli
