#include "session/open_session.h"
#include "shim/cli/selection.h"
#include "shim/terminal/observer.h"
#include "shim/views/patch_view.h"

namespace escrow::cli {
namespace {

int cat(const Arguments& arguments) {
  if (arguments.operands.empty()) fail_usage("cat needs the path of a file");
  session::OpenSession opened(session_to_read(arguments), fs::Overlay::Access::read_only,
                              terminal::observer());
  terminal::Output out({});
  for (const AbsolutePath& path : selected_paths(arguments, opened.session())) {
    views::show_file(out, opened.overlay(), path);
  }
  out.flush();
  return kDone;
}

}  // namespace

Verb cat_verb() {
  return {.name = "cat",
          .summary = "Print a file as a session sees it",
          .operands = Verb::Operands::names,
          .operands_help = "PATH...",
          .examples = {"~/report.md > report.md"},
          .flags = session_flags(),
          .act = cat};
}

}  // namespace escrow::cli
