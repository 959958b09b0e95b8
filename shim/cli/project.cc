#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "session/policy/layers.h"
#include "session/policy/starter.h"
#include "session/policy/trust.h"
#include "session/workspace.h"
#include "shim/cli/selection.h"
#include "shim/terminal/output.h"

namespace escrow::cli {
namespace {

int init(const Arguments& arguments) {
  const AbsolutePath workspace = session::choose_workspace(arguments.value("--workspace"));
  const AbsolutePath path = session::project_file(workspace);
  const std::string text = session::starter_policy(workspace);
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file && errno == EEXIST) fail("{} exists already; edit it, or move it away first", path.str());
  write_all(check(file.get(), "cannot make {}", path.str()), text, path.str());

  terminal::Output out({});
  out.line(printable("Wrote " + path.str()));
  for (const rules::Setting& setting : session::settings_in(path, text))
    out.line("  it allows " + setting.value);
  out.line("Edit it as you like, then run `escrow trust`.");
  return kDone;
}

int trust(const Arguments& arguments) {
  const AbsolutePath workspace = session::choose_workspace(arguments.value("--workspace"));
  const AbsolutePath path = session::project_file(workspace);
  terminal::Output out({});
  if (arguments.has("--revoke")) {
    session::revoke_trust(workspace);
    out.line(printable(path.str() + " is no longer trusted."));
    return kDone;
  }
  const std::optional<std::string> text = session::read_project_file(workspace);
  if (!text) fail("there is no {}; `escrow init` writes one", path.str());
  const std::vector<rules::Setting> settings = session::settings_in(path, *text);
  session::check_project_settings(settings);
  session::grant_trust(workspace, *text);

  // As parsed, since comments and odd characters can make the file look like something else.
  out.line(printable(fmt::format("Trusted {}, until it changes:", path.str())));
  for (const rules::Setting& setting : settings)
    out.line(printable(fmt::format("  {:20} {}", setting.key, setting.value)));
  return kDone;
}

}  // namespace

Verb init_verb() {
  return {.name = "init",
          .summary = "Write a first escrow.toml, from the project's lock files",
          .examples = {""},
          .flags = {kWorkspaceFlag},
          .act = init};
}

Verb trust_verb() {
  return {.name = "trust",
          .summary = "Accept the workspace's escrow.toml as it is now",
          .examples = {"", "--revoke"},
          .flags = {kWorkspaceFlag, {"--revoke", "", "Take the trust back"}},
          .act = trust};
}

}  // namespace escrow::cli
