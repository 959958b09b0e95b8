#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace escrow {

// Reads an object as `JsonObject` writes it: on one line, without spaces, and with no object inside. Texts
// get their original bytes back. A JSON library takes several times as long over a log of a million lines.
class FlatJson {
 public:
  // A value is converted only when it is asked for.
  struct Member {
    std::string_view key;
    std::string_view raw;

    std::string text() const;                // a number or a flag as JSON spells it
    std::vector<std::string> texts() const;  // one, unless it is a list
    uint64_t number() const;                 // 0 unless it is one
    bool flag() const { return raw == "true"; }
  };

  // Throws unless `text` starts with such an object. `text` must outlive it.
  explicit FlatJson(std::string_view text);

  std::span<const Member> members() const { return members_; }
  const Member* find(std::string_view key) const;

  // Empty, or 0, for a key that the object lacks.
  std::string text(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;
  uint64_t number(std::string_view key) const;

 private:
  std::vector<Member> members_;
};

}  // namespace escrow
