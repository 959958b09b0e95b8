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
  note(audit::Record(event.str()));
}

// A file that is opened to write may be read too.
bool SensitiveReads::is_told_by(std::string_view type) {
  return type == "read" || type == "write" || type == "rename" || type == "create";
}

void SensitiveReads::note(const audit::Record& event) {
  const std::string_view type = event.text("type");
  if (!is_told_by(type) || event.denied()) return;
  const AbsolutePath path(event.text("path"));
  const std::lock_guard lock(mutex_);
  if (const std::string_view other = event.text("to"); !other.empty()) {
    const AbsolutePath to(other);
    // The logs of release 0.1 say neither whether a rename is an exchange, nor what it moves.
    const bool may_be_exchange = type == "rename" && event.text("exchange") != "false";
    if (type == "rename") names_.follow(path, to, may_be_exchange || !event.text("directory").empty());
    if (type == "create" || may_be_exchange)
      names_.follow(to, path, may_be_exchange);  // `to` is a link's file
  } else if (type != "create" && event.text("directory").empty() && names_.contains(path)) {
    if (!opened_.insert(path).second || named_.size() == kMostNamed) return;
    const std::string_view program = event.text("program");
    named_.push_back(fmt::format("{} {} {}", program.empty() ? "a program" : program,
                                 type == "read" ? "read" : "opened", path.str()));
  }
}

std::optional<std::string> SensitiveReads::account() const {
  const std::lock_guard lock(mutex_);
  if (named_.empty() && names_.is_full()) return "such files were renamed too often to be followed";
  if (named_.empty()) return std::nullopt;
  const size_t more = opened_.size() - named_.size();
  return join(named_, "; ") + (more > 0 ? fmt::format("; and {} more", with_commas(more)) : "");
}

}  // namespace escrow::approvals
