#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "secrets/settings_text.h"

// Reads a settings file into its values and their key paths. Unlike a library's parser, these readers keep
// each value's position and reject nothing: what they do not understand is left to settings_text.h.
namespace escrow::secrets {

enum class Syntax {
  json,         // comments and trailing commas too
  xml,          // commented-out elements too
  assignments,  // `KEY=VALUE` lines: TOML, shell, dotenv, INI, properties, npmrc, git's config
};

// Decided by the text alone, so that renaming a file does not change how it shows.
Syntax syntax_of(std::string_view text);

// Whether all of `text` is one well-formed JSON object or array.
bool is_json(std::string_view text);

enum class Escapes { none, backslashes, entities };

// A value without its escapes.
struct Decoded {
  Decoded(std::string_view source, Span span, Escapes escapes);

  Span in_source(Span span) const { return {offsets[span.start], offsets[span.end]}; }
  Span from_source(Span span) const;

  std::string text;
  std::vector<size_t> offsets;  // in the source, of each byte and of the end
};

struct Document {
  static constexpr size_t kRoot = 0;
  static constexpr size_t kDeepest = 64;

  // A value, or a table, array or element that holds others.
  struct Node {
    size_t parent = kRoot;
    std::string name;      // its step in the key path; empty in an array
    std::string_view key;  // as written, which may be several steps: `db.password`
    bool is_value = false;
    bool is_record = false;  // one of several of its name, told apart by an `id`, `name` or `key`
    bool is_commented_out = false;
    Span value;  // without quotes
    Escapes escapes = Escapes::none;
  };

  size_t add(Node node) {
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }

  std::vector<Node> nodes = std::vector<Node>(1);  // values are in the order of the text
  std::vector<Span> separators;                    // each `=` or `:` that follows a node's key
};

Document read_document(std::string_view text, Syntax syntax);

// The readers behind `read_document`.
Document read_json(std::string_view text);
Document read_xml(std::string_view text);
Document read_assignments(std::string_view text);

// Reads the TOML array or inline table at `at` as the children of `group`, and returns where it ends. If it
// is not well-formed, returns npos, and the caller drops what was added.
size_t read_toml_brackets(std::string_view text, size_t at, size_t group, Document& document);

// A string in single, double or triple quotes.
struct Quoted {
  Span content;
  size_t end = std::string_view::npos;  // after the closing quote; npos if there is none
  Escapes escapes = Escapes::none;
};
Quoted quoted_at(std::string_view text, size_t at, bool may_span_lines);

// The steps of the possibly dotted and quoted key at `at`, which is moved past it and the blanks after it.
std::vector<std::string> read_dotted_key(std::string_view text, size_t& at);

}  // namespace escrow::secrets
