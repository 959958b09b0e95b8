#include "approvals/sensitive_reads.h"

#include <fmt/format.h>

#include "base/text.h"

namespace escrow::approvals {
namespace {

constexpr size_t kMostNamed = 3;

}  // namespace

void SensitiveReads::record(const audit::Event& event) {
  observe(event);
  log_.record(event);
}

void SensitiveReads::record_now(const audit::Event& event) {
  observe(event);
  log_.record_now(event);
}

void SensitiveReads::observe(const audit::Event& event) {
  if (const auto* file = std::get_if<audit::FileEvent>(&event)) note(*file);
}

void SensitiveReads::note(const audit::FileEvent& event) {
  using audit::Type;
  if (event.decision == audit::Decision::deny) return;
  const AbsolutePath path(event.path);
  const MutexLock lock(mutex_);
  if (event.type == Type::rename) {
    // The logs of release 0.1 say neither whether a rename is an exchange, nor what it moves.
    const bool may_be_exchange = event.exchange.value_or(true);
    names_.follow(path, AbsolutePath(event.to), may_be_exchange || event.directory);
    if (may_be_exchange) names_.follow(AbsolutePath(event.to), path, true);
  } else if (event.type == Type::create && !event.to.empty()) {
    names_.follow(AbsolutePath(event.to), path, false);  // a hard link
  } else if (event.type == Type::read || event.type == Type::write) {
    // A file that is opened to write may be read too.
    if (event.directory || !names_.contains(path)) return;
    if (!opened_.insert(path).second || named_.size() == kMostNamed) return;
    const std::string& program = event.process.program;
    named_.push_back(fmt::format("{} {} {}", program.empty() ? "a program" : program,
                                 event.type == Type::read ? "read" : "opened", path.str()));
  }
}

std::optional<std::string> SensitiveReads::summary() const {
  const MutexLock lock(mutex_);
  if (named_.empty() && names_.is_full()) return "such files were renamed too often to be followed";
  if (named_.empty()) return std::nullopt;
  const size_t more = opened_.size() - named_.size();
  return join(named_, "; ") + (more > 0 ? fmt::format("; and {} more", with_commas(more)) : "");
}

}  // namespace escrow::approvals
