#pragma once

#include <string_view>

// The Agent Client Protocol (ACP): JSON-RPC between an editor and an agent, a message on each line of the
// agent's standard streams. Nothing in this folder does I/O.
namespace escrow::acp {

// What may stand before the first message: white space, and the bytes of a byte order mark.
inline constexpr std::string_view kBlank = " \t\r\n\xEF\xBB\xBF";

// Input that shows no sign of `initialize` in this many bytes is not ACP.
inline constexpr size_t kLongestOpening = 16 << 10;

enum class Opening { undecided, acp, other };

// Whether the first line of `input` that is not blank is ACP's `initialize` request, judged as early as the
// bytes allow. ACP's `protocolVersion` is a number, perhaps in quotes; MCP's is a date, and LSP has none.
Opening classify_opening(std::string_view input);

}  // namespace escrow::acp
