#pragma once

#include "session/session.h"

namespace escrow::views {

// Whether a person is at the terminal, and no other program of a pipeline may be using it.
bool can_prompt();

// Asks for a yes or a no, on standard error. Any other answer is a no.
bool confirm(std::string_view question);

// Asks what to do with a session's changes until they are committed, discarded or kept. Prints to standard
// error, and holds the session's lock only while it acts.
// Returns false if what is staged is no longer the `version` that was shown.
bool prompt(const session::Session& session, std::string_view version);

}  // namespace escrow::views
