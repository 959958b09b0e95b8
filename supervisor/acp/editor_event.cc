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

}  // namespace escrow::supervisor
