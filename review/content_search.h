#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "secrets/scanner.h"
#include "session/session.h"

namespace escrow::review {

// Looks in the contents of files for placeholders, credentials and characters that cannot be seen.
class ContentSearch {
 public:
  // Gives a whole content, piece by piece.
  using Source = std::function<void(const std::function<void(std::string_view)>&)>;

  enum class Depth {
    placeholders,  // other people's packages come with made-up keys for their tests
    credentials,
    everything,
  };

  explicit ContentSearch(const session::Session& session);

  // What `after` has and `before` has not, such as "a github credential". Reads `before` only if it must.
  std::vector<std::string> find_new(const Source& before, const Source& after, Depth depth) const;

 private:
  // From the text that was found to its description.
  std::map<std::string, std::string> find(const Source& source, Depth depth) const;

  secrets::Scanner scanner_;
};

}  // namespace escrow::review
