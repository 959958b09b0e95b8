#include "supervisor/acp/editor_event.h"

#include <algorithm>

#include "secrets/log_text.h"

namespace escrow::supervisor {
namespace {

constexpr size_t kLongestMethod = 128;
constexpr size_t kLongestText = 4096;
constexpr size_t kMostArguments = 64;

// Only after redaction: a credential that is cut in two would not be recognised.
std::string cut(const std::string& text, size_t most) {
  return text.size() <= most ? text : text.substr(0, most) + "...";
}

}  // namespace

audit::Event editor_event(const acp::Refusal& refusal, const secrets::Credentials& credentials) {
  audit::Editor event = {refusal.reason,
                         cut(secrets::fit_for_log(credentials, refusal.method), kLongestMethod),
                         cut(secrets::fit_for_log(credentials, refusal.path), kLongestText),
                         secrets::fit_for_log(credentials, refusal.argv)};
  if (event.argv.size() > kMostArguments) {
    event.argv.resize(kMostArguments);
    event.argv.emplace_back("...");
  }
  for (std::string& word : event.argv) word = cut(word, kLongestText);
  return event;
}

JsonObject encode_refusal(const acp::Refusal& refusal) {
  JsonObject json;
  json.number("reason", static_cast<uint64_t>(refusal.reason)).text("method", refusal.method);
  return json.text("path", refusal.path).texts("argv", refusal.argv);
}

acp::Refusal decode_refusal(const session::ControlMessage& request) {
  using Reason = audit::Editor::Reason;
  const uint64_t reason = std::min(request.number("reason"), static_cast<uint64_t>(Reason::size));
  return {static_cast<Reason>(reason), request.text("method"), request.text("path"), request.texts("argv")};
}

}  // namespace escrow::supervisor
