#include "shim/cli/request.h"

#include "session/places.h"

namespace escrow::cli {

void add_policy_flags(Verb& verb) {
  for (const rules::SettingKind& kind : rules::setting_kinds()) {
    if (!kind.flag.empty()) verb.flags.push_back({kind.flag, kind.value, kind.help, kRepeats});
  }
}

session::Request request_from(const Arguments& arguments) {
  refuse_both(arguments, "--session", "--continue");
  session::Request request = {.workspace = arguments.value("--workspace"),
                              .session = arguments.value("--session"),
                              .resume_latest = arguments.has("--continue"),
                              .verbose = arguments.has("--verbose")};
  const rules::PathContext paths = {session::home_directory(), session::current_directory()};
  for (const rules::SettingKind& kind : rules::setting_kinds()) {
    for (const std::string& value : arguments.all(kind.flag)) {
      request.settings.push_back(rules::make_setting(kind.key, value, kind.flag, paths));
    }
  }
  return request;
}

}  // namespace escrow::cli
