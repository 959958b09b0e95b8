#pragma once

#include <string>
#include <vector>

#include "approvals/pending.h"
#include "review/comparison.h"

// Held requests, and what a running command waits for, as a review shows them.
namespace escrow::review {

// Differs whenever what would be sent does.
std::string version_of(const approvals::Pending& pending);

// An item for each held request and each damaged one. The summary reports an outbox that cannot be listed.
std::vector<Item> held_items(const session::Session& session);

// Who asks and why, the headers, and the body as added lines.
Comparison describe(const approvals::Pending& pending, const std::optional<std::string>& edited = {});

// With their bodies.
std::vector<approvals::Pending> questions_of(const session::Session& session);

enum class Reply { approve, always, deny };

// Acts at once, and returns what came of it. Throws `Stale` unless it still is the `version` that was shown.
// The caller must not hold the session's lock.
std::string reply(const session::Session& session, std::string_view id, std::string_view version, Reply how,
                  const std::optional<std::string>& edited = {});

}  // namespace escrow::review
