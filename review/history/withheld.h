#pragma once

#include <string>
#include <vector>

#include "session/session.h"

namespace escrow::review {

// Something that a command would have had without escrow. No text here is escaped.
struct Withheld {
  enum class Kind { port, path, variable, value };

  Kind kind = Kind::path;
  std::string subject;    // "localhost:5432", "~/Pictures", "DATABASE_URL", or the file with masked values
  std::string program;    // that asked for it, if that is known
  std::string fix;        // the flag that lets it in; empty if the person's own setting keeps it out
  bool is_likely = true;  // false for a variable of which nothing shows that the command wanted it
};

// What the session's latest run was refused or not given, by kind, and the latest first within each. Harmless
// probes are left out. Nothing if the log is damaged.
std::vector<Withheld> find_withheld(const session::Session& session, const session::Metadata& metadata);

}  // namespace escrow::review
