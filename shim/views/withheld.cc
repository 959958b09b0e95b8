#include "shim/views/withheld.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"

namespace escrow::views {
namespace {

using review::Withheld;

constexpr size_t kMostCausesOfAKind = 2;

std::string what_happened(const Withheld& withheld) {
  const std::string program = withheld.program.empty() ? "a program" : withheld.program;
  switch (withheld.kind) {
    case Withheld::Kind::port:
      return withheld.subject + " refused a connection, and is open outside";
    case Withheld::Kind::path:
      return fmt::format("{} is hidden, and {} looked for it", withheld.subject, program);
    case Withheld::Kind::variable:
      return fmt::format("${} was not passed in", withheld.subject);
    case Withheld::Kind::value:
      break;
  }
  return fmt::format("{} has masked values, and {} read it", withheld.subject, program);
}

void show_cause(terminal::Output& out, const Withheld& withheld) {
  const std::string remedy = !withheld.fix.empty()                    ? "to allow: " + withheld.fix
                             : withheld.kind == Withheld::Kind::value ? "by --mask"
                                                                      : "by --hide";
  out.line(fmt::format("  {}   {}", out.styled(terminal::Style::yellow, what_happened(withheld)),
                       out.styled(terminal::Style::dim, remedy)));
}

}  // namespace

void show_likely_causes(terminal::Output& out, const std::vector<Withheld>& withheld) {
  std::map<Withheld::Kind, size_t> counts;
  size_t left_out = 0;
  for (const Withheld& each : withheld) {
    if (!each.is_likely) continue;
    if (counts.empty()) out.line("The command failed. It may have needed what escrow withheld:");
    if (++counts[each.kind] <= kMostCausesOfAKind) {
      show_cause(out, each);
    } else {
      ++left_out;
    }
  }
  if (left_out > 0)
    out.line(fmt::format("  ... and {} more in `escrow status --withheld`", with_commas(left_out)));
}

void show_withheld(terminal::Output& out, const std::vector<Withheld>& withheld) {
  out.line(withheld.empty() ? "Nothing that the latest run is known to have wanted was withheld."
                            : "Withheld from the latest run:");
  std::vector<std::string> others;
  for (const Withheld& each : withheld) {
    if (each.is_likely) {
      show_cause(out, each);
    } else {
      others.push_back(each.subject);
    }
  }
  if (others.empty()) return;
  out.line(fmt::format("  also not passed in: {}   {}", printable(join(others, ", ")),
                       out.painted(terminal::Style::dim, "to allow: --env NAME")));
}

std::vector<JsonObject> withheld_as_json(const std::vector<Withheld>& withheld) {
  constexpr std::string_view kKinds[] = {"port", "path", "variable", "value"};
  std::vector<JsonObject> objects;
  for (const Withheld& each : withheld) {
    JsonObject& json = objects.emplace_back().text("kind", kKinds[static_cast<size_t>(each.kind)]);
    json.text("subject", each.subject).flag("likely", each.is_likely);
    if (!each.program.empty()) json.text("program", each.program);
    if (!each.fix.empty()) json.text("fix", each.fix);
  }
  return objects;
}

}  // namespace escrow::views
