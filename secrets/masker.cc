#include "secrets/masker.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <set>

#include "secrets/scanner.h"

namespace escrow::secrets {
namespace {

bool is_word_at(std::string_view text, size_t at) {
  return at < text.size() &&
         (std::isalnum(static_cast<unsigned char>(text[at])) || text[at] == '_' || text[at] == '-');
}

// The letter of an escape such as `\n` belongs to no word.
bool is_word_before(std::string_view text, size_t at) {
  return is_word_at(text, at - 1) && (at < 2 || text[at - 2] != '\\');
}

// The whole words in which two texts of one length differ.
std::vector<Span> differences(std::string_view one, std::string_view other) {
  std::vector<Span> spans;
  for (size_t at = 0; at < one.size(); ++at) {
    if (one[at] == other[at]) continue;
    Span& span = spans.emplace_back(at, at + 1);
    while (is_word_at(other, span.start - 1)) --span.start;
    while (span.end < one.size() && (is_word_at(other, span.end) || one[span.end] != other[span.end]))
      ++span.end;
    at = span.end;
  }
  return spans;
}

std::vector<Span> widened_to_words(std::string_view text, std::vector<Span> spans) {
  for (Span& span : spans) {
    while (is_word_before(text, span.start)) --span.start;
    while (is_word_at(text, span.end)) ++span.end;
  }
  return merged(std::move(spans));
}

// Wherever one of `placeholders` stands as whole words. In order, and the longer first.
std::vector<Span> occurrences(std::string_view text, const std::set<std::string_view>& placeholders) {
  std::vector<Span> spans;
  for (const std::string_view each : placeholders) {
    for (size_t at = text.find(each); at != std::string_view::npos; at = text.find(each, at + 1)) {
      if (!is_word_before(text, at) && !is_word_at(text, at + each.size()))
        spans.push_back({at, at + each.size()});
    }
  }
  std::ranges::sort(spans, {}, [](Span span) { return std::pair(span.start, ~span.end); });
  return spans;
}

// A short placeholder can also stand in its line by chance, so its place includes the sign before it.
std::vector<std::string> places_of_spans(std::string_view text, const std::vector<Span>& spans) {
  constexpr size_t kShortestUnmistakable = 6;
  std::vector<size_t> starts;
  starts.reserve(spans.size());
  for (const Span& span : spans) starts.push_back(span.start);
  std::vector<std::string> places = places_of(text, starts);
  for (size_t i = 0; i < spans.size(); ++i) {
    if (spans[i].of(text).size() >= kShortestUnmistakable) continue;
    const size_t sign = text.substr(0, starts[i]).find_last_not_of(" \t\"'`");
    if (sign != std::string_view::npos) places[i] += text[sign];
  }
  return places;
}

}  // namespace

Masker::Masked Masker::mask(std::string_view text) const {
  Masked masked = {formats_.redact(text), credentials_by_place(text)};
  std::string by_place_alone(text);
  for (const Span& span : masked.spans) {
    const std::string_view value = span.of(text);
    std::string placeholder = formats_.scanner().placeholders().of(value);
    // An escape must stay one that the file's format has.
    for (size_t at = value.find('\\'); at < value.size() - 1; at = value.find('\\', at + 2)) {
      const std::string_view escape = value.substr(at, value[at + 1] == 'u' ? 6 : 2);
      placeholder.replace(at, escape.size(), escape);
    }
    masked.text.replace(span.start, value.size(), placeholder);
    by_place_alone.replace(span.start, value.size(), placeholder);
  }
  for (const Span& span : differences(by_place_alone, masked.text)) masked.spans.push_back(span);
  masked.spans = merged(std::move(masked.spans));
  return masked;
}

std::string Masker::restore(std::string_view edited, std::string_view original) const {
  const Masked masked = mask(original);
  std::map<size_t, size_t> ends;  // of what was replaced, by start
  std::set<std::string_view> placeholders;
  for (const Span& span : widened_to_words(masked.text, masked.spans)) {
    ends[span.start] = span.end;
    placeholders.insert(span.of(masked.text));
  }

  // A short placeholder can share its text and place with another, or with a word that only looks like it.
  // They take turns in their old order, and such a word has no value.
  struct Turns {
    std::vector<std::optional<std::string_view>> values;
    size_t taken = 0;
  };
  std::map<std::pair<std::string_view, std::string_view>, Turns> turns;  // by text and place
  const std::vector<Span> old_spans = occurrences(masked.text, placeholders);
  const std::vector<std::string> old_places = places_of_spans(masked.text, old_spans);
  for (size_t i = 0; i < old_spans.size(); ++i) {
    const Span& span = old_spans[i];
    auto& value = turns[{span.of(masked.text), old_places[i]}].values.emplace_back();
    if (const auto end = ends.find(span.start); end != ends.end() && end->second == span.end)
      value = span.of(original);
  }

  const std::vector<Span> spans = occurrences(edited, placeholders);
  const std::vector<std::string> places = places_of_spans(edited, spans);
  std::string restored(edited);
  size_t done = 0;
  for (size_t i = 0; i < spans.size(); ++i) {
    const auto found = turns.find({spans[i].of(edited), places[i]});
    if (found == turns.end()) continue;
    auto& [values, taken] = found->second;
    const std::optional<std::string_view> value = values[taken++ % values.size()];
    if (!value || spans[i].start < done) continue;
    restored.replace(spans[i].start, value->size(), *value);
    done = spans[i].end;
  }
  return restored;
}

}  // namespace escrow::secrets
