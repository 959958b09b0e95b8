#include "review/lfs_hooks.h"

#include <fmt/format.h>

#include <string>

namespace escrow::review {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

bool is_lfs_hook_name(std::string_view name) {
  return name == "post-checkout" || name == "post-commit" || name == "post-merge" || name == "pre-push";
}

bool is_lfs_hook(std::string_view name, std::string_view text) {
  const std::string ending = fmt::format("\"; exit 2; }}\ngit lfs {} \"$@\"\n", name);
  if (!take_prefix(text, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ")) return false;
  if (!take_prefix(text, R"(echo >&2 ")") && !take_prefix(text, R"(printf >&2 "\n%s\n\n" ")")) return false;
  if (!text.ends_with(ending)) return false;
  // The message must neither leave its quotes nor expand to anything.
  const std::string_view message = text.substr(0, text.size() - ending.size());
  return message.find_first_of("\"$`") == std::string_view::npos && !message.ends_with('\\');
}

}  // namespace escrow::review
