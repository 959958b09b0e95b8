#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Makes URLs and command lines fit for the log. A credential of no known value or format is found by its
// place, and replaced by "...". Hiding too much costs little here, since nothing is restored from the log.
namespace escrow::secrets {

class Credentials;

// By place alone: a URL's password, and what follows a credential's name, as in `?token=`, `--password `,
// `X-Api-Key: ` or `"secret": `. Takes time in proportion to the text.
std::string without_placed_credentials(std::string_view text);

// The same for a command: a flag in one of `arguments` can mark the next as a credential.
std::vector<std::string> without_placed_credentials(std::span<const std::string> arguments);

// By value, format and place.
std::string fit_for_log(const Credentials& credentials, std::string_view text);
std::vector<std::string> fit_for_log(const Credentials& credentials, std::span<const std::string> arguments);

}  // namespace escrow::secrets
