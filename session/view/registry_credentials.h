#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "session/view/tool_settings.h"

// Finds the credentials in tools' settings, and the registry that each is meant for.
namespace escrow::session {

struct RegistryCredential {
  enum class Encoding { plain, percent, xml, base64 };

  size_t settings = 0;  // the index of the file or variable that holds it
  size_t offset = 0;    // of its text there
  size_t size = 0;
  Encoding encoding = Encoding::plain;
  std::string user;      // "NAME:", where that is encoded along with it
  std::string value;     // as the registry gets it. Empty if `variable` has it
  std::string variable;  // if the text only refers to one, as ${NPM_TOKEN} does
  std::string header;    // if the settings name the header that carries it

  // HOST[:PORT], reached over TLS. Empty unless the settings name exactly one: in the credential's key, URL
  // or section, or under the same name elsewhere in the same tool's settings. A project's file is matched
  // with nothing but itself.
  std::string host;

  // Sets `user` and `value` from the text that is written in this place, or in its variable.
  void set_text(std::string_view text);

  // The text that stands for `replacement` in this place.
  std::string encode(std::string_view replacement) const;
};

struct Registries {
  std::vector<RegistryCredential> credentials;  // in the order of the settings, and of their text
  std::set<std::string> hosts;                  // that the user's own settings name, without ports
  std::set<std::string> variables;              // from which those take a registry's address or a user's name
};

Registries find_registries(const std::vector<ToolSettings>& settings);

}  // namespace escrow::session
