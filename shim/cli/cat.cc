#include "base/file.h"
#include "session/open_session.h"
#include "shim/cli/selection.h"
#include "shim/terminal/observer.h"
#include "shim/views/patch_view.h"
#include "supervisor/session_client.h"

namespace escrow::cli {
namespace {

void read_in_pieces(int file, const AbsolutePath& path, const fs::Output& output) {
  constexpr size_t kPiece = 256 << 10;
  for (off_t offset = 0;; offset += kPiece) {
    const std::string piece = read_at(file, offset, kPiece, path.str());
    output(piece);
    if (piece.size() < kPiece) return;
  }
}

int cat(const Arguments& arguments) {
  if (arguments.operands.empty()) fail_usage("cat needs the path of a file");
  session::OpenSession opened(session_to_read(arguments), fs::Overlay::Access::read_only,
                              terminal::observer());
  terminal::Output out({});
  for (const AbsolutePath& path : selected_paths(arguments, opened.session())) {
    const std::optional<Fd> temporary = supervisor::open_temporary_file(opened.session(), path);
    views::show_file(out, [&](const fs::Output& output) {
      temporary ? read_in_pieces(temporary->get(), path, output) : opened.overlay().read_file(path, output);
    });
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
