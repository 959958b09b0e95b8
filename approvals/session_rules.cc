#include "approvals/session_rules.h"

#include "base/error.h"
#include "base/file.h"
#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "session/policy/grants.h"

namespace escrow::approvals {
namespace {

constexpr size_t kLargestList = 16 << 20;

// The name carries the format's version.
AbsolutePath waivers_path(const session::Session& session) {
  return session.directory() / "waivers-1.json";
}

}  // namespace

void store_rule(const session::Session& session, const session::Lock& lock, std::string_view rule,
                audit::Sink& log) {
  session::store_grants(session, lock, {{{"net.allow", std::string(trim(rule)), std::string(kAllowSource)}}},
                        log);
}

std::set<std::string> read_waivers(const session::Session& session) {
  const std::optional<std::string> text = read_file(waivers_path(session), kLargestList);
  if (!text) return {};
  try {
    const std::vector<std::string> topics = FlatJson(*text).texts("topics");
    return {topics.begin(), topics.end()};
  } catch (const Error&) {
    fail("{} is damaged; remove it, and its questions are asked again", waivers_path(session).str());
  }
}

void store_waivers(const session::Session& session, const std::set<std::string>& topics) {
  const std::vector<std::string> list(topics.begin(), topics.end());
  publish_file(waivers_path(session), JsonObject().texts("topics", list).str() + '\n');
}

}  // namespace escrow::approvals
