#include "session/view/inherited_json.h"

#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/file.h"
#include "rules/file_template.h"
#include "rules/settings_file.h"
#include "session/places.h"

namespace escrow::session {

std::string with_inherited(const std::string& text, const AbsolutePath& file,
                           const std::vector<std::string>& keys, const std::vector<std::string>& projects,
                           secrets::MaskVersion version) {
  constexpr size_t kLargest = 64 << 20;
  try {
    const auto own = nlohmann::json::parse(read_file(file, kLargest).value_or("{}"));
    auto chosen = nlohmann::json::object();
    for (const std::string& key : keys) {
      for (const std::string& project : projects) {
        const auto filled = rules::fill_template(key, {{"PROJECT", rules::pointer_to({project}).substr(1)}});
        const nlohmann::json::json_pointer pointer(key.starts_with('/') ? filled.value_or(key)
                                                                        : rules::pointer_to({key}));
        if (own.contains(pointer)) chosen[pointer] = own[pointer];
      }
    }
    auto merged = nlohmann::json::parse(text);
    merged.merge_patch(
        nlohmann::json::parse(secrets::Masker(placeholder_key(), version).mask(chosen.dump(1)).text));
    return merged.dump(2) + '\n';
  } catch (const Error& error) {
    diagnose("nothing is inherited: {}", error.what());
  } catch (const nlohmann::json::exception&) {
    diagnose("nothing is inherited: {} is not a JSON object", file.str());  // the library would quote it
  }
  return text;
}

}  // namespace escrow::session
