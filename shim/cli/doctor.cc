#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/text.h"
#include "shim/cli/selection.h"
#include "shim/doctor/checks.h"

namespace escrow::cli {
namespace {

using doctor::Finding;
using terminal::Style;

// In the order of `Finding::Status`.
constexpr auto kStatuses = std::to_array<std::pair<std::string_view, Style>>(
    {{"ok", Style::green}, {"note", Style::yellow}, {"failed", Style::red}, {"skipped", Style::dim}});

int examine(const Arguments& arguments) {
  terminal::Output out({});
  if (arguments.has("--apparmor")) {
    out.write(doctor::apparmor_profile());
    out.flush();
    return kDone;
  }
  const std::vector<Finding> findings = doctor::examine();
  const bool ready = std::ranges::count(findings, Finding::Status::failed, &Finding::status) == 0;
  const bool as_json = arguments.has("--json");
  std::vector<JsonObject> objects;
  for (const Finding& finding : findings) {
    const auto [status, style] = kStatuses.at(static_cast<size_t>(finding.status));
    objects.emplace_back().text("check", finding.check).text("status", status).text("detail", finding.detail);
    if (as_json) continue;
    out.line(fmt::format("{} {}{}{}", out.styled(style, fmt::format("{:7}", status)), finding.check,
                         finding.detail.empty() ? "" : ": ", printable(finding.detail)));
  }
  out.line(as_json ? JsonObject().flag("ready", ready).objects("checks", objects).str()
           : ready ? "escrow can run here."
                   : "escrow cannot run here until what failed is fixed.");
  out.flush();
  return ready ? kDone : kFailed;
}

}  // namespace

Verb doctor_verb() {
  return {.name = "doctor",
          .summary = "Try each thing that escrow needs on this machine, and print the fixes",
          .examples = {"", "--apparmor | sudo tee /etc/apparmor.d/escrow"},
          .flags = {kJsonFlag, {"--apparmor", "", "Print the AppArmor profile that Ubuntu needs"}},
          .act = examine};
}

}  // namespace escrow::cli
