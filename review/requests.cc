#include "review/requests.h"

#include "approvals/operations.h"
#include "approvals/outbox.h"
#include "base/digest.h"
#include "base/text.h"

namespace escrow::review {

using approvals::Pending;

std::string version_of(const Pending& pending) {
  return hex(sha256({pending.json().str(), pending.request.body}).substr(0, 12));
}

std::vector<Item> held_items(const session::Session& session) {
  std::vector<Item> items;
  std::vector<Pending> held;
  try {
    held = approvals::Outbox(session).list();
  } catch (const Error&) {
    // An outbox that cannot be listed must not block the review of the files.
  }
  for (const Pending& listed : held) {
    try {
      const Pending pending = approvals::read(session, listed.id);
      items.push_back({.kind = Item::Kind::request,
                       .section = Section::request,
                       .id = version_of(pending),
                       .mark = 'H',
                       .name = pending.title(),
                       .details = pending.is_unreadable() ? "" : byte_size(pending.request.body.size()),
                       .request = pending.id});
    } catch (const Error&) {
      // It has just been sent or dropped.
    }
  }
  return items;
}

Comparison describe(const Pending& pending, const std::optional<std::string>& edited) {
  const netproxy::BufferedRequest& request = pending.request;
  Comparison result{.hunks = fs::split_into_hunks("", edited.value_or(request.body)),
                    .editable = pending.is_request(),
                    .is_body = true};
  std::vector<std::string>& notes = result.notes;
  if (pending.state == Pending::State::unknown)
    notes.emplace_back("A send broke off, so it may have arrived");
  if (pending.state == Pending::State::rejected)
    notes.emplace_back("The server has answered it with an error");
  if (request.pid != 0) notes.push_back(fmt::format("From {} (pid {})", request.program, request.pid));
  if (!pending.cwd.empty()) notes.push_back("In " + pending.cwd);
  for (const std::string& reason : pending.reasons) notes.push_back("Why: " + reason);
  if (request.fields.count("upgrade") > 0 || pending.is_connection())
    notes.emplace_back("What follows on this connection is not shown to you");
  for (const netproxy::Field& field : request.fields)
    notes.push_back(fmt::format("> {}: {}", field.name, field.value));
  return result;
}

std::vector<Pending> questions_of(const session::Session& session) {
  std::vector<Pending> questions;
  for (const Pending& listed : session.running() ? approvals::list(session) : std::vector<Pending>()) {
    try {
      if (!listed.is_held()) questions.push_back(approvals::read(session, listed.id));
    } catch (const Error&) {
      // It has just been answered, or has timed out.
    }
  }
  return questions;
}

approvals::Resolution reply(const session::Session& session, const ReplyRequest& request) {
  using Action = approvals::Resolution::Action;
  const Pending pending = approvals::read(session, request.id);
  if (version_of(pending) != request.version) throw Stale();
  if (request.reply == Reply::deny) {
    approvals::deny(session, request.id);
    return {pending.is_held() ? Action::dropped : Action::denied, request.id, pending.title()};
  }
  if (request.edited) approvals::edit(session, request.id, *request.edited);
  return approvals::approve(session, request.id, request.reply == Reply::always);
}

}  // namespace escrow::review
