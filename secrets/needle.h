#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace escrow::secrets {

// How a credential compares with the text at some position.
struct Match {
  enum Kind { none, partial, full };  // partial: the text ends before it can be told

  Kind kind = none;
  size_t secret_from = 0;  // what comes before is public, and the same in the placeholder
  size_t end = 0;
};

// One form of a known credential: as it is, or as the base64 of some text that holds it. Any character that
// is not a letter or digit may be escaped as in a URL or in JSON, and base64 may be broken into lines.
class Needle {
 public:
  static std::vector<Needle> forms(std::string_view name, std::string_view value,
                                   std::string_view placeholder);

  // Every match has one of these literals, `offset` bytes after its start.
  struct Anchor {
    std::string text;
    size_t offset;
  };
  std::vector<Anchor> anchors() const;

  // `is_last`: no more text will follow.
  Match match(std::string_view text, size_t start, bool is_last) const;

  // The first byte of `text` that `replace` would change if a match began in the text still to come.
  // Past the end if there is none.
  size_t at_stake(std::string_view text) const;

  // Overwrites a full match with the placeholder, spelled in the same way.
  void replace(std::string& text, size_t start) const;

  const std::string& name() const { return name_; }
  size_t size() const { return value_.size(); }
  bool can_start_with(char c) const;
  bool placeholder_holds(std::string_view text) const { return placeholder_.find(text) != std::string::npos; }

 private:
  // Base64 mixes some bits of the first and last byte into the digits on either side.
  struct Edge {
    int mask = 0;
    int value = 0;
    int placeholder = 0;
  };

  Needle(std::string_view name, std::string value, std::string placeholder);
  static Needle in_base64(const Needle& plain, size_t bytes_before, bool url_safe);

  Match::Kind walk(std::string_view text, size_t at, size_t index, Match& match, char* rewritten) const;
  size_t edge_before(std::string_view text, size_t start) const;
  bool fits(char digit, Edge edge) const;
  void patch(char& digit, Edge edge) const;

  std::string name_;
  std::string value_;
  std::string placeholder_;
  size_t public_size_ = 0;
  std::string digits_;  // of base64; empty for the plain form
  Edge before_;
  Edge after_;
};

}  // namespace escrow::secrets
