#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "secrets/scanner.h"
#include "session/session.h"

namespace escrow::review {

inline constexpr std::string_view kPlaceholderFinding = "a placeholder, which is not the real credential";

// Looks in the contents of files for placeholders, credentials and characters that cannot be seen.
class ContentSearch {
 public:
  // Streams a file's contents to its argument.
  using Source = std::function<void(const std::function<void(std::string_view)>&)>;

  enum class Depth {
    placeholders,  // only those: third-party packages ship made-up keys for their tests
    credentials,
    everything,
  };

  explicit ContentSearch(const session::Session& session);

  // What `after` has and `before` has not, such as "a github credential". Reads `before` only if it must.
  std::vector<std::string> find_new(const Source& before, const Source& after, Depth depth) const;

 private:
  class InvisibleSearch;

  struct Finding {
    enum class Kind { placeholder, credential, invisible };
    Kind kind;
    std::string description;
  };
  using Findings = std::map<std::string, Finding>;  // by the text that was found

  Findings find(const Source& source, Depth depth) const;

  secrets::Scanner scanner_;
};

}  // namespace escrow::review
