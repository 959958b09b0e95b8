#pragma once

#include <set>
#include <string>
#include <string_view>

#include "audit/sink.h"
#include "session/session.h"

// What the person adds to a session's rules after its start. It lasts for the session's later runs too.
namespace escrow::approvals {

inline constexpr std::string_view kAllowSource = "escrow allow";

// As if the session had been started with `--allow rule`. Throws `UsageError` for a bad rule.
void store_rule(const session::Session& session, const session::Lock& lock, std::string_view rule,
                audit::Sink& log);

// The topics of questions that are not asked any more.
std::set<std::string> read_waivers(const session::Session& session);
void store_waivers(const session::Session& session, const std::set<std::string>& topics);

}  // namespace escrow::approvals
