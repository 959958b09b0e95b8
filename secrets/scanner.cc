#include "secrets/scanner.h"

#include <hs/hs.h>

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/handle.h"
#include "base/late_library.h"

namespace escrow::secrets {
namespace {

ESCROW_LATE(find_in<kVectorscan>, hs_alloc_scratch);
ESCROW_LATE(find_in<kVectorscan>, hs_compile_lit_multi);
ESCROW_LATE(find_in<kVectorscan>, hs_free_compile_error);
ESCROW_LATE(find_in<kVectorscan>, hs_free_database);
ESCROW_LATE(find_in<kVectorscan>, hs_free_scratch);
ESCROW_LATE(find_in<kVectorscan>, hs_scan);

// Compiling takes milliseconds, so the first few short texts, such as the command line, use `find` instead.
constexpr size_t kSlowSearchBudget = 16 << 10;
constexpr size_t kCostOfOneSearch = 64;

constexpr std::string_view kPrivateKeyMarks[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"};

// Model APIs refuse a conversation in which one byte of these has changed.
constexpr std::string_view kSealedFields[] = {R"("signature")",        R"("thinking")",
                                              R"("thoughtSignature")", R"("thought_signature")",
                                              R"("encrypted_index")",  R"("encrypted_content")"};

}  // namespace

struct Scanner::Database {
  explicit Database(const std::vector<Literal>& literals) {
    std::vector<const char*> texts;
    std::vector<size_t> sizes;
    std::vector<unsigned> ids;
    for (const Literal& literal : literals) {
      ids.push_back(texts.size());
      texts.push_back(literal.text.data());
      sizes.push_back(literal.text.size());
    }
    hs_database_t* compiled = nullptr;
    hs_compile_error_t* error = nullptr;
    hs_compile_lit_multi(texts.data(), nullptr, ids.data(), sizes.data(), texts.size(), HS_MODE_BLOCK,
                         nullptr, &compiled, &error);
    const Handle<hs_compile_error_t, hs_free_compile_error> error_owner(error);
    if (error != nullptr) fail("Vectorscan cannot compile the search for credentials: {}", error->message);
    patterns.reset(compiled);

    hs_scratch_t* space = nullptr;
    if (hs_alloc_scratch(compiled, &space) != HS_SUCCESS) fail("Vectorscan cannot run on this processor");
    scratch.reset(space);
  }

  Handle<hs_database_t, hs_free_database> patterns;
  Handle<hs_scratch_t, hs_free_scratch> scratch;
};

Scanner::Scanner(std::vector<Needle> needles, Placeholders placeholders)
    : needles_(std::move(needles)), placeholders_(std::move(placeholders)) {
  // Where one credential starts with another, the longer is tried first.
  std::ranges::stable_sort(needles_, std::greater(), &Needle::size);
  for (size_t i = 0; i < needles_.size(); ++i) {
    for (auto& [text, offset] : needles_[i].anchors()) add({std::move(text), offset, Place::needle, i});
  }
  for (size_t i = 0; i < token_formats().size(); ++i) {
    add({std::string(token_formats()[i].prefix), 0, Place::token, i});
  }
  for (const auto mark : kPrivateKeyMarks) add({std::string(mark), 0, Place::private_key, mark.size()});
  for (const auto name : kSealedFields) add({std::string(name), 0, Place::sealed_field, name.size()});
}

Scanner::~Scanner() = default;

void Scanner::add(Literal literal) {
  reach_ = std::max(reach_, literal.offset + literal.text.size());
  literals_.push_back(std::move(literal));
}

// Calls `found` with each literal and the position of its end.
template <typename Found>
void Scanner::search(std::string_view text, Found found) const {
  const MutexLock lock(mutex_);
  searched_ += text.size() + kCostOfOneSearch;
  if (searched_ < kSlowSearchBudget) {
    for (size_t id = 0; id < literals_.size(); ++id) {
      const std::string& literal = literals_[id].text;
      for (size_t at = text.find(literal); at != std::string_view::npos; at = text.find(literal, at + 1)) {
        found(id, at + literal.size());
      }
    }
    return;
  }
  if (!database_) database_ = std::make_unique<Database>(literals_);
  const auto report = [](unsigned id, unsigned long long, unsigned long long end, unsigned, void* context) {
    (*static_cast<Found*>(context))(id, end);
    return 0;
  };
  if (hs_scan(database_->patterns.get(), text.data(), text.size(), 0, database_->scratch.get(), report,
              &found)) {
    fail("Vectorscan cannot search for credentials");
  }
}

std::vector<Scanner::Place> Scanner::places(std::string_view text, size_t from, bool is_last) const {
  std::vector<Place> found;
  if (from >= text.size()) return found;
  search(text.substr(from), [&](size_t id, size_t end) {
    const Literal& literal = literals_[id];
    const size_t back = literal.offset + literal.text.size();
    if (end >= back) found.push_back({from + end - back, literal.kind, literal.index});
  });
  for (size_t at = text.size() - std::min(reach_, text.size() - from); !is_last && at < text.size(); ++at) {
    for (size_t i = 0; i < needles_.size(); ++i) {
      if (needles_[i].can_start_with(text[at])) found.push_back({at, Place::needle, i});
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace escrow::secrets
