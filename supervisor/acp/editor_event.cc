#include "supervisor/acp/editor_event.h"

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
  audit::Event event("editor", audit::Decision::deny);
  event.text("reason", refusal.reason);
  if (!refusal.method.empty())
    event.text("method", cut(secrets::fit_for_log(credentials, refusal.method), kLongestMethod));
  if (!refusal.path.empty())
    event.text("path", cut(secrets::fit_for_log(credentials, refusal.path), kLongestText));
  if (!refusal.argv.empty()) {
    std::vector<std::string> argv = secrets::fit_for_log(credentials, refusal.argv);
    if (argv.size() > kMostArguments) {
      argv.resize(kMostArguments);
      argv.emplace_back("...");
    }
    for (std::string& word : argv) word = cut(word, kLongestText);
    event.texts("argv", argv);
  }
  return event;
}

}  // namespace escrow::supervisor
