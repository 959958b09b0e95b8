#include <algorithm>

#include "approvals/operations.h"
#include "approvals/session_rules.h"
#include "base/text.h"
#include "session/places.h"
#include "shim/cli/result.h"
#include "shim/cli/selection.h"
#include "shim/terminal/messages.h"
#include "shim/views/ports.h"
#include "supervisor/session_client.h"

namespace escrow::cli {
namespace {

constexpr std::array<std::string_view, 5> kGrantKeys = {"net.publish", "net.forward", "files.read",
                                                        "files.hide", "files.scratch"};

session::GrantChange change_from(const Arguments& arguments) {
  const rules::PathContext paths = {session::home_directory(), session::current_directory()};
  session::GrantChange change = {.revoke = arguments.has("--revoke")};
  for (const std::string_view key : kGrantKeys) {
    for (const std::string& value : arguments.all(rules::kind_of(std::string(key)).flag))
      change.settings.push_back(rules::make_setting(key, value, approvals::kAllowSource, paths));
  }
  return change;
}

// A pattern that was given in a subdirectory has an absolute form too, which nothing tells from the person's
// own.
void note_similar_hides(const session::Session& session, const rules::Setting& revoked,
                        std::vector<std::string>& lines) {
  for (const rules::Setting& flag : session.metadata().settings) {
    if (flag.key == revoked.key && flag.value.ends_with('/' + revoked.value))
      lines.push_back("  It still has --hide " + shell_word(flag.value));
  }
}

int allow(const Arguments& arguments) {
  session::GrantChange change = change_from(arguments);
  const std::string rule = join(arguments.operands, " ");
  const bool has_rule = !arguments.operands.empty();
  if (!has_rule && change.settings.empty())
    fail_usage("give a rule, as in `escrow allow api.example.com`, or --publish, --forward or --read");
  if (has_rule && change.revoke) change.settings.push_back({"net.allow", rule});
  if (has_rule && !change.revoke) session::with_grants({}, {{{"net.allow", rule}}});  // refuses a bad one

  const session::Session session = session_to_read(arguments);
  std::vector<std::string> lines;
  if (!change.settings.empty()) {
    for (const std::string& warning : supervisor::change_grants(session, change)) terminal::warn(warning);
  }
  const supervisor::LiveStatus status = supervisor::live_status(session).value_or(supervisor::LiveStatus());
  for (const rules::Setting& setting : change.settings) {
    const std::string flag =
        setting.key == "net.allow" ? "" : fmt::format("{} ", rules::kind_of(setting.key).flag);
    lines.push_back(fmt::format("session {} {} {}{}", session.name(),
                                change.revoke ? "no longer has" : "now has", flag, setting.value));
    if (setting.key == "files.hide") note_similar_hides(session, setting, lines);
    if (setting.key != "net.publish" || change.revoke) continue;
    for (const rules::PublishedPort& port : status.published) {
      if (port.inside == rules::PublishedPort::parse(setting.value).inside)
        lines.push_back("  " + views::published_text(port));
    }
  }
  const auto is_path = [](const rules::Setting& setting) { return setting.key.starts_with("files."); };
  if (change.revoke && !session.running() && std::ranges::any_of(change.settings, is_path))
    lines.push_back(
        fmt::format("  That holds from its next run, such as `escrow exec -s {} -- true`.", session.name()));
  if (has_rule && !change.revoke) {
    approvals::allow(session, rule);
    lines.push_back(fmt::format("session {} now allows {}", session.name(), rule));
  }
  views::StyledText text;
  for (const std::string& line : lines) text.line(line);
  std::vector<JsonObject> settings;
  for (const rules::Setting& setting : change.settings)
    settings.emplace_back().text("key", setting.key).text("value", setting.value);
  if (has_rule && !change.revoke) settings.emplace_back().text("key", "net.allow").text("value", rule);
  JsonObject json;
  json.text("session", session.name()).flag("revoked", change.revoke).objects("settings", settings);
  print_result(arguments, json.objects("published", views::published_json(status)), text);
  return kDone;
}

}  // namespace

Verb allow_verb() {
  Verb verb = {.name = "allow",
               .summary = "Add a network rule, a port or a path to a session, running or not",
               .operands = Verb::Operands::names,
               .operands_help = "[RULE]",
               .examples = {"registry.npmjs.org", "'GET api.github.com/repos/acme/**'", "--publish 3000",
                            "--read ~/data", "--revoke --forward 5432"},
               .flags = session_flags({kJsonFlag}),
               .act = allow};
  for (const std::string_view key : kGrantKeys) {
    const rules::SettingKind& kind = rules::kind_of(std::string(key));
    const std::string_view help = session::is_grant(key) ? kind.help : "With --revoke, in a stopped session";
    verb.flags.push_back({kind.flag, kind.value, help, kRepeats});
  }
  verb.flags.push_back({"--revoke", "", "Take the rule or these flags back instead"});
  return verb;
}

}  // namespace escrow::cli
