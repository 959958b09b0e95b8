#include "session/masking.h"

#include <fcntl.h>

#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "secrets/masker.h"
#include "session/places.h"

namespace escrow::session {
namespace {

constexpr size_t kShortest = 8;
constexpr size_t kLargestList = 64 << 20;

// One placeholder a line. The name carries the format's version.
AbsolutePath list_path(const Session& session) {
  return session.directory() / "placeholders-1";
}

class SessionMask : public fs::Mask {
 public:
  SessionMask(Session session, bool remember) : session_(std::move(session)), remember_(remember) {}

  std::string apply(std::string_view text) const override {
    secrets::Masker::Masked masked = masker().mask(text);
    if (remember_) {
      std::set<std::string> placeholders;
      for (const secrets::Span& span : masked.spans) placeholders.emplace(span.of(masked.text));
      remember_placeholders(session_, placeholders);
    }
    return std::move(masked.text);
  }

  std::string restore(std::string_view edited, std::string_view original) const override {
    return masker().restore(edited, original);
  }

 private:
  const secrets::Masker& masker() const {
    return masker_ ? *masker_ : masker_.emplace(placeholder_key(), mask_version_of(session_));
  }

  const Session session_;
  const bool remember_;
  mutable std::optional<secrets::Masker> masker_;
};

}  // namespace

std::shared_ptr<const fs::Mask> mask_for(const Session& session, bool remember) {
  return std::make_shared<SessionMask>(session, remember);
}

secrets::MaskVersion mask_version_of(const std::optional<Session>& session) {
  return session && session->exists() ? session->metadata().mask_version : secrets::MaskVersion::by_syntax;
}

std::set<std::string> placeholders_of(const Session& session) {
  const std::string text = read_file(list_path(session), kLargestList).value_or("");
  std::set<std::string> placeholders;
  for (const std::string_view line : split(text, '\n')) {
    if (line.size() >= kShortest) placeholders.emplace(line);
  }
  return placeholders;
}

void remember_placeholders(const Session& session, const std::set<std::string>& placeholders) {
  if (placeholders.empty()) return;
  const std::set<std::string> known = placeholders_of(session);
  std::string fresh;
  for (const std::string& placeholder : placeholders) {
    for (const std::string_view line : split(placeholder, '\n')) {
      if (line.size() >= kShortest && !known.contains(std::string(line))) fresh.append(line).push_back('\n');
    }
  }
  if (fresh.empty()) return;
  const AbsolutePath path = list_path(session);
  const Fd file = open_file(path, O_RDWR | O_CREAT | O_APPEND);
  // A full disk or a crash may have left a part of a line.
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  if (size > 0 && read_at(file.get(), size - 1, 1, path.str()) != "\n") fresh.insert(0, "\n");
  write_all(file.get(), fresh, path.str());
}

}  // namespace escrow::session
