#include "session/policy/grants.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/mutex.h"
#include "base/text.h"
#include "rules/net_policy.h"
#include "secrets/credentials.h"
#include "secrets/log_text.h"
#include "session/places.h"
#include "session/view/view.h"

namespace escrow::session {
namespace {

using rules::Setting;

std::string grant_text(const Setting& setting) {
  return fmt::format("{} {}", rules::kind_of(setting.key).flag, shell_word(setting.value));
}

// "3000" stands for every way in which port 3000 is published.
bool takes_back(const Setting& revoked, const Setting& flag) {
  if (revoked.key != flag.key) return false;
  if (flag.key != "net.publish") return trim(revoked.value) == trim(flag.value);
  const auto named = rules::PublishedPort::parse(revoked.value);
  const auto granted = rules::PublishedPort::parse(flag.value);
  return revoked.value.find(':') == std::string::npos ? named.inside == granted.inside : named == granted;
}

void check_grants(const std::vector<Setting>& flags, const GrantChange& change) {
  for (const Setting& setting : change.settings) {
    if (setting.key == "files.read") check_showable(AbsolutePath(setting.value), "--read", state_directory());
    if (setting.key == "net.allow") rules::NetPolicy().set("allow", setting.value, setting.source);
  }
  rules::NetPolicy ports;
  for (const Setting& flag : flags) {
    if (flag.key == "net.publish" || flag.key == "net.forward") ports.set(flag.key.substr(4), flag.value, "");
  }
  for (const AbsolutePath& socket : ports.forwarded_sockets()) check_forwardable(socket, state_directory());
}

}  // namespace

bool is_grant(std::string_view key) {
  return key == "net.allow" || key == "net.publish" || key == "net.forward" || key == "files.read";
}

std::vector<Setting> with_grants(std::vector<Setting> flags, const GrantChange& change) {
  const std::vector<Setting> before = flags;
  for (const Setting& setting : change.settings) {
    const bool may_cover_changes = setting.key == "files.hide" || setting.key == "files.scratch";
    if (!is_grant(setting.key) && !(change.revoke && may_cover_changes))
      fail_usage("{} cannot be added with allow; give it to run", rules::kind_of(setting.key).flag);
    const auto matches = [&](const Setting& flag) { return takes_back(setting, flag); };
    if (!change.revoke) {
      std::erase(flags, setting);
      flags.push_back(setting);
    } else if (std::ranges::any_of(before, matches)) {
      std::erase_if(flags, matches);
    } else {
      fail_usage(
          "{} is not among the session's flags; `escrow rules` shows them. What a profile or a policy file "
          "grants must be taken back there",
          grant_text(setting));
    }
  }
  if (!change.revoke) check_grants(flags, change);
  return flags;
}

void store_grants(const Session& session, const Lock& lock, const GrantChange& change, audit::Sink& log,
                  const rules::FileRules* view) {
  static Mutex mutex;  // the handlers of a running session share its lock
  const MutexLock storing(mutex);
  Metadata metadata = session.metadata();
  metadata.settings = with_grants(std::move(metadata.settings), change);
  if (view != nullptr) metadata.files = *view;
  const secrets::Credentials no_credentials({}, placeholder_key());
  for (const Setting& setting : change.settings) {
    audit::RuleAdded event = {.revoked = change.revoke};
    std::string& value = setting.key == "net.allow"       ? event.allow
                         : setting.key == "net.publish"   ? event.publish
                         : setting.key == "net.forward"   ? event.forward
                         : setting.key == "files.hide"    ? event.hide
                         : setting.key == "files.scratch" ? event.scratch
                                                          : event.read;
    value = secrets::fit_for_log(no_credentials, setting.value);
    log.record_now(event);
  }
  session.begin_run(lock, metadata);
}

}  // namespace escrow::session
