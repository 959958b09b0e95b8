#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "base/fd.h"

namespace escrow {

// Sends diagnostics to `file` from now on, through spdlog. Call it before starting threads.
// Until then they cost one branch and go nowhere.
void enable_diagnostics(Fd file);

bool diagnostics_enabled();
void write_diagnostic(std::string_view message);

// A note for whoever debugs the program. Never pass it a credential.
template <typename... Args>
void diagnose(fmt::format_string<Args...> message, Args&&... args) {
  if (diagnostics_enabled()) write_diagnostic(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace escrow
