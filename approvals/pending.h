#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "netproxy/gate/approver.h"
#include "session/session.h"

// What waits for a person in a session, running or not, and what the person can do about it. A running
// session is asked over its control socket. An ended one is locked for each change, so the caller must not
// hold its lock. Every text here is the command's own: escape it for wherever it is shown.
namespace escrow::approvals {

struct Pending {
  enum class State {
    asking,      // the command waits for the answer
    held,        // in the outbox
    unknown,     // held, and a send broke off: it may have arrived
    rejected,    // held, and the server has answered it with an error
    unreadable,  // held, and its file is damaged or of a newer format: only `id` and `reasons` are known
  };

  std::string id;  // random, so that a stale one names nothing else
  State state = State::asking;
  std::vector<std::string> reasons;
  netproxy::BufferedRequest request;  // of a command, only `pid` and `program`; of a connection, `origin` too
  uint64_t size = 0;                  // of the body
  std::vector<std::string> argv;      // of a command
  std::string cwd;

  bool is_held() const { return state != State::asking; }
  bool is_request() const { return !request.method.empty(); }
  bool is_unreadable() const { return state == State::unreadable; }
  bool is_connection() const { return !is_request() && argv.empty() && !is_unreadable(); }
  std::string_view state_name() const;

  // "POST https://api.example.com/send", "connect github.com:22" or "run terraform apply".
  std::string title() const;

  // As `pending --json` prints it, but for the body.
  JsonObject json() const;
};

// Questions first, then the outbox in its order. Bodies are left out.
std::vector<Pending> list(const session::Session& session);

// With its body, unpacked if it is compressed. This and the rest throw if `id` waits no more.
Pending read(const session::Session& session, std::string_view id);

// Replaces the body. Credentials in it become placeholders.
void edit(const session::Session& session, std::string_view id, std::string_view body);

// Lets a question pass, or sends a held request now. Returns what came of it, as one line; throws if a send
// did not succeed. With `always`, the session's later questions of the same kind are not asked.
std::string approve(const session::Session& session, std::string_view id, bool always = false);

void deny(const session::Session& session, std::string_view id);

// Adds a network rule to the session's flags.
void allow(const session::Session& session, std::string_view rule);

}  // namespace escrow::approvals
