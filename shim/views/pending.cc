#include "shim/views/pending.h"

#include "approvals/operations.h"
#include "base/text.h"

namespace escrow::views {
namespace {

using terminal::Style;

constexpr size_t kLongestExcerpt = 2048;
constexpr size_t kMostInSummary = 8;

// Prefixes each line with a bar, so that none can pass for escrow's own.
void quote(terminal::Output& out, std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  for (const std::string_view line : split(text, '\n'))
    out.line(out.painted(Style::dim, "    | ") + printable_lines(line));
}

}  // namespace

StyledText headline(const approvals::Pending& pending) {
  StyledText text;
  text.add(pending.id, Style::bold).add("  ").add(pending.state_name(), Style::yellow);
  text.add("  ").add(pending.title());
  return text;
}

std::string describe(const approvals::Resolution& resolution) {
  using Action = approvals::Resolution::Action;
  switch (resolution.action) {
    case Action::approved:
      return fmt::format("approved {} ({})", resolution.id, resolution.title);
    case Action::sent:
      return fmt::format("sent {} ({}): {}", resolution.id, resolution.title, resolution.status);
    case Action::dropped:
      return "dropped " + resolution.title;
    case Action::denied:
      break;
  }
  return "denied " + resolution.title;
}

void show(terminal::Output& out, const approvals::Pending& pending, bool whole) {
  const netproxy::BufferedRequest& request = pending.request;
  const auto note = [&](const std::string& text) { out.line("    " + out.styled(Style::dim, text)); };
  out.line(headline(pending).render(out));
  if (request.pid != 0) note(fmt::format("from {} (pid {})", request.program, request.pid));
  if (!pending.cwd.empty()) note("in " + pending.cwd);
  for (const std::string& reason : pending.reasons) note("why: " + reason);
  if (pending.state == approvals::Pending::State::unknown) note("a send broke off, so it may have arrived");
  if (pending.state == approvals::Pending::State::rejected)
    note("the server has answered it with an error or a redirect");
  if (request.fields.count("upgrade") > 0 || pending.is_connection())
    note("what follows on this connection is not shown to you");

  if (whole) {
    for (const netproxy::Field& field : request.fields) quote(out, field.name + ": " + field.value);
    if (!request.fields.empty() && !request.body.empty()) quote(out, "");
  }
  const std::string_view shown = std::string_view(request.body).substr(0, whole ? SIZE_MAX : kLongestExcerpt);
  if (!shown.empty()) quote(out, shown);
  if (shown.size() < request.body.size())
    note(
        fmt::format("{} more: escrow pending {}", byte_size(request.body.size() - shown.size()), pending.id));
}

void show_pending(terminal::Output& out, const session::Session& session) {
  try {
    const std::vector<approvals::Pending> all = approvals::list(session);
    for (size_t i = 0; i < std::min(all.size(), kMostInSummary); ++i)
      out.line(fmt::format("  {:8} {}", i == 0 ? "pending:" : "", headline(all[i]).render(out)));
    if (all.size() > kMostInSummary)
      out.line(
          fmt::format("  {:8} {} more in `escrow pending`", "", with_commas(all.size() - kMostInSummary)));
  } catch (const Error& error) {
    out.line("  pending: " + out.styled(Style::red, error.what()));
  }
}

}  // namespace escrow::views
