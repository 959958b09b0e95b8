#pragma once

#include <optional>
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

// What the running command waits for, with the bodies.
std::vector<approvals::Pending> questions_of(const session::Session& session);

enum class Reply { approve, always, deny };

struct ReplyRequest {
  std::string id;
  std::string version;  // the `version_of` what was shown
  Reply reply = Reply::deny;
  std::optional<std::string> edited;  // a new body
};

// Acts at once. Throws `Stale` if the version has changed. The caller must not hold the session's lock.
approvals::Resolution reply(const session::Session& session, const ReplyRequest& request);

}  // namespace escrow::review
