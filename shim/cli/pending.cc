#include <fcntl.h>

#include <algorithm>

#include "approvals/operations.h"
#include "base/file.h"
#include "base/text.h"
#include "session/places.h"
#include "shim/cli/selection.h"
#include "shim/terminal/editor.h"
#include "shim/views/pending.h"

namespace escrow::cli {
namespace {

using session::Session;

const std::string& one_id(const Arguments& arguments) {
  if (arguments.operands.size() != 1) fail_usage("give one ID; `escrow pending` lists them");
  return arguments.operands[0];
}

// An id is enough, in any directory: the person answers from whichever terminal is at hand.
Session session_with(const Arguments& arguments, const std::string& id) {
  return approvals::session_with(
      arguments.has("--session") ? std::vector{session_to_read(arguments)} : Session::all(), id);
}

JsonObject as_json(const Session& session, const approvals::Pending& pending) {
  JsonObject json = pending.json();
  json.text("session", session.name());
  if (pending.is_request()) json.text("body", pending.request.body);
  return json;
}

const std::string& body_of(const approvals::Pending& pending) {
  if (pending.is_unreadable())
    fail("{}. Drop it with `escrow deny {}`", join(pending.reasons, "; "), pending.id);
  return pending.request.body;
}

int pending(const Arguments& arguments) {
  const bool is_one = !arguments.operands.empty();
  refuse_both(arguments, "--body", "--json");
  const Session session = is_one || arguments.has("--body") ? session_with(arguments, one_id(arguments))
                                                            : session_to_read(arguments);
  const std::vector<approvals::Pending> all = is_one
                                                  ? std::vector{approvals::read(session, one_id(arguments))}
                                                  : approvals::list_with_bodies(session);
  terminal::Output out(arguments.has("--body") ? terminal::Output::Options() : paged_output(arguments));
  if (arguments.has("--body")) {
    out.write(out.is_terminal() ? printable_lines(body_of(all[0])) : body_of(all[0]));
  } else if (arguments.has("--json")) {
    std::vector<JsonObject> objects;
    objects.reserve(all.size());
    for (const approvals::Pending& each : all) objects.push_back(as_json(session, each));
    out.line(json_array(objects));
  } else {
    for (const approvals::Pending& each : all) views::show(out, each, is_one);
    out.line(all.empty() ? fmt::format("session {}: nothing is pending", session.name())
                         : "Next: escrow approve | deny | edit ID");
  }
  out.flush();
  return std::ranges::any_of(all, &approvals::Pending::is_unreadable) ? kFailed : kDone;
}

template <typename Decide>
int decide_each(const Arguments& arguments, Decide decide) {
  if (arguments.operands.empty()) fail_usage("give an ID; `escrow pending` lists them");
  std::vector<Session> sessions;
  sessions.reserve(arguments.operands.size());
  for (const std::string& id : arguments.operands) sessions.push_back(session_with(arguments, id));
  terminal::Output out({});
  for (size_t i = 0; i < sessions.size(); ++i) {
    out.line(printable(decide(sessions[i], arguments.operands[i])));
    out.flush();
  }
  return kDone;
}

int approve(const Arguments& arguments) {
  return decide_each(arguments, [&](const Session& session, const std::string& id) {
    return views::describe(approvals::approve(session, id, arguments.has("--always")));
  });
}

int deny(const Arguments& arguments) {
  return decide_each(arguments, [](const Session& session, const std::string& id) {
    approvals::deny(session, id);
    return "denied " + id;
  });
}

void edit_in_editor(const Session& session, const std::string& id) {
  const std::string before = body_of(approvals::read(session, id));
  const AbsolutePath draft = session.directory() / fmt::format("draft-{}.txt", id);
  publish_file(draft, before);
  try {
    terminal::run_editor(draft);
  } catch (const Error&) {
    remove_tree(draft);
    throw;
  }
  try {
    std::string after = read_all(open_file(draft, O_RDONLY).get(), netproxy::kLargestGatedBody, draft.str());
    // Editors end the last line, which would change the last value of a form.
    if (!before.ends_with('\n') && after.ends_with('\n')) after.pop_back();
    if (after != before) approvals::edit(session, id, after);
  } catch (const Error& error) {
    fail("{}. Your text is in {}", error.what(), draft.str());
  }
  remove_tree(draft);
}

int edit(const Arguments& arguments) {
  const std::string& id = one_id(arguments);
  const Session session = session_with(arguments, id);
  if (const std::optional<std::string> name = arguments.value("--body")) {
    const Fd file = *name == "-" ? Fd() : open_file(session::current_directory().resolve(*name), O_RDONLY);
    approvals::edit(session, id,
                    read_all(file ? file.get() : STDIN_FILENO, netproxy::kLargestGatedBody, *name));
  } else {
    edit_in_editor(session, id);
  }
  terminal::Output out({});
  views::show(out, approvals::read(session, id), false);
  return kDone;
}

}  // namespace

std::vector<Verb> approval_verbs() {
  constexpr auto kNames = Verb::Operands::names;
  return {
      {"pending",
       "Show the requests and commands that wait for you; with an ID, all of one",
       kNames,
       "[ID]",
       {"", "5f3a9c01", "5f3a9c01 --body"},
       session_flags({{"--body", "", "Print only the body"}, kJsonFlag, kColourFlag, kNoPagerFlag}),
       pending},
      {"approve",
       "Let a waiting request or command pass, or send a held request",
       kNames,
       "ID...",
       {"5f3a9c01", "--always 5f3a9c01"},
       session_flags({{"--always", "", "Do not ask this question again in this session"}}),
       approve},
      {"deny",
       "Refuse a waiting request or command, or drop a held request",
       kNames,
       "ID...",
       {"5f3a9c01"},
       session_flags(),
       deny},
      {"edit",
       "Change the body of a pending request, in $EDITOR",
       kNames,
       "ID",
       {"5f3a9c01", "5f3a9c01 --body reply.json"},
       session_flags({{"--body", "FILE", "Take the new body from a file, or from standard input with -"}}),
       edit},
      allow_verb(),
  };
}

}  // namespace escrow::cli
