#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "secrets/needle.h"
#include "secrets/placeholder.h"

namespace escrow::secrets {

// Finds the places in a text where a credential may start. Vectorscan searches for short literals only, and
// `Filter` examines each place: literals compile ten times as fast as the whole patterns, and a stream needs
// to know of a match that is still incomplete. Safe from any thread.
class Scanner {
 public:
  struct Place {
    enum Kind { needle, token, private_key, sealed_field };  // at one place, examined in this order

    size_t start;
    Kind kind;
    size_t index;  // into `needles` or `token_formats`; for the other kinds, the length of the literal

    friend auto operator<=>(const Place&, const Place&) = default;
  };

  Scanner(std::vector<Needle> needles, Placeholders placeholders);
  ~Scanner();

  // In order, from `from` on. Unless the text `is_last`, also the places near its end where a needle's
  // literal may be cut off.
  std::vector<Place> places(std::string_view text, size_t from, bool is_last) const;

  // `places` can miss only places within this distance of the end of an unfinished text.
  size_t reach() const { return reach_; }

  const std::vector<Needle>& needles() const { return needles_; }
  const Placeholders& placeholders() const { return placeholders_; }

 private:
  struct Literal {
    std::string text;
    size_t offset;
    Place::Kind kind;
    size_t index;
  };
  struct Database;

  void add(Literal literal);
  template <typename Found>
  void search(std::string_view text, Found found) const;

  std::vector<Needle> needles_;
  Placeholders placeholders_;
  std::vector<Literal> literals_;
  size_t reach_ = 0;

  mutable Mutex mutex_;
  mutable size_t searched_ GUARDED_BY(mutex_) = 0;
  mutable std::unique_ptr<Database> database_ GUARDED_BY(mutex_);
};

}  // namespace escrow::secrets
