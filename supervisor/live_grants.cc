#include "supervisor/live_grants.h"

#include <algorithm>
#include <functional>

#include "approvals/session_rules.h"
#include "base/file.h"
#include "session/conversations.h"
#include "session/policy/unenforced.h"
#include "session/view/view.h"
#include "supervisor/live_session.h"

namespace escrow::supervisor {
namespace {

using rules::Setting;

bool changes_view(const Setting& setting) {
  return setting.key == "files.read" || (setting.key == "net.forward" && setting.value.starts_with('/'));
}

std::vector<std::string> staged_roots(const rules::FileRules& view) {
  std::vector<std::string> paths;
  for (const auto& [path, root] : view.roots()) {
    if (root.placement.kind == rules::FileClass::stage) paths.push_back(path);
  }
  return paths;
}

}  // namespace

LiveGrants::LiveGrants(const LiveSession& live)
    : live_(live), mounted_back_(session::covered_roots(live.plan.metadata.files)) {}

std::vector<std::string> LiveGrants::apply(const session::GrantChange& change) {
  const MutexLock lock(mutex_);
  const session::Metadata stored = live_.session.metadata();
  const std::vector<Setting> flags = session::with_grants(stored.settings, change);
  for (const Setting& setting : change.settings) {
    if (!session::is_grant(setting.key))
      fail("{} cannot be revoked while the session runs; stop it first", rules::kind_of(setting.key).flag);
  }
  const session::ResolvedPolicy before = resolve(stored.settings);
  const session::ResolvedPolicy after = resolve(flags);
  std::optional<rules::FileRules> view;
  if (std::ranges::any_of(change.settings, changes_view)) view = view_for(after);
  // The sandbox's init makes a forwarded socket's file, and it also raises the file events.
  const auto update_bridges = [&](const rules::NetPolicy& policy) {
    live_.server.with_events_paused([&] { live_.proxy.update_bridges(policy); });
  };

  try {
    if (view) show(*view);
    update_bridges(after.policy.net);
    session::store_grants(live_.session, live_.lock, change, live_.log, view ? &*view : nullptr);
  } catch (const Error&) {
    if (view) show(stored.files);
    update_bridges(before.policy.net);
    throw;
  }
  // Forwarding a gateway's port is a rule too.
  live_.proxy.change_rules(before.policy.net, after.policy.net);

  std::vector<std::string> warnings = session::unenforced_warnings(after);
  for (const std::string& known : session::unenforced_warnings(before)) std::erase(warnings, known);
  return warnings;
}

// The policy of the run's start, with the grants among `flags` in place of those that it had.
session::ResolvedPolicy LiveGrants::resolve(const std::vector<Setting>& flags) const {
  session::ResolvedPolicy resolved = static_cast<const session::ResolvedPolicy&>(live_.plan);
  std::erase_if(resolved.layers, [&](const Setting& layer) {
    return session::is_grant(layer.key) && std::ranges::count(resolved.metadata.settings, layer) > 0;
  });
  for (const Setting& flag : flags) {
    const bool is_gone = flag.key == "files.read" && !real_path(AbsolutePath(flag.value));
    if (session::is_grant(flag.key) && !is_gone) resolved.layers.push_back(flag);
  }
  resolved.policy = rules::Policy(resolved.layers);
  return resolved;
}

rules::FileRules LiveGrants::view_for(const session::ResolvedPolicy& resolved) const {
  if (resolved.sensitive)
    fail("a session with --sensitive cannot change what it sees while it runs; stop it first");
  rules::FileRules view = session::build_view(resolved.policy, resolved.surroundings);
  session::show_own_conversations(live_.session, resolved.metadata, view);
  session::place_generated(view, live_.plan.files);
  if (staged_roots(view) != staged_roots(live_.plan.metadata.files))
    fail("that would change which folders are staged, which a running session cannot do; stop it first");
  return view;
}

// Paths beneath the sandbox's own /tmp and /run also need a mount each.
void LiveGrants::show(const rules::FileRules& view) {
  for (const std::string& path : std::vector(mounted_back_)) {
    if (view.classify(AbsolutePath(path), true).host != rules::HostEntry::absent) continue;
    live_.sandbox.unmount(AbsolutePath(path));
    std::erase(mounted_back_, path);
  }
  live_.server.set_rules(view);
  for (const std::string& path : session::covered_roots(view)) {
    const auto holds_path = [&](const std::string& top) {
      return AbsolutePath(top).contains(AbsolutePath(path));
    };
    if (std::ranges::any_of(mounted_back_, holds_path)) continue;
    live_.sandbox.mount_back(AbsolutePath(path));
    mounted_back_.push_back(path);
  }
}

JsonObject encode_grants(const session::GrantChange& change) {
  std::vector<std::string> keys;
  std::vector<std::string> values;
  for (const Setting& setting : change.settings) {
    keys.push_back(setting.key);
    values.push_back(setting.value);
  }
  return JsonObject().texts("keys", keys).texts("values", values).flag("revoke", change.revoke);
}

session::GrantChange decode_grants(const session::ControlMessage& request) {
  session::GrantChange change = {.revoke = request.flag("revoke")};
  const std::vector<std::string>& values = request.texts("values");
  for (const std::string& key : request.texts("keys"))
    change.settings.push_back({key, values.at(change.settings.size()), std::string(approvals::kAllowSource)});
  return change;
}

}  // namespace escrow::supervisor
