#include "session/view/git_filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <optional>

#include "fs/git/library.h"
#include "secrets/masker.h"
#include "session/places.h"
#include "session/view/workspace_secrets.h"

namespace escrow::session {
namespace {

constexpr std::string_view kAttributesPath = "/etc/gitattributes";
constexpr std::string_view kScriptPath = "/etc/escrow/git-clean";
constexpr std::string_view kScript =
    R"sh(# Tells git that a masked file which nobody has edited is its tracked blob.
set -e
text=$(mktemp)
trap 'rm -f "$text"' EXIT
cat > "$text"
case $(git hash-object --no-filters "$text") in
{}*) cat "$text" ;;
esac
)sh";

// Matching a few other names does no harm, and spares the quoting.
std::string loose_pattern(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '/' && c != '.'; }, '?');
  return '/' + name;
}

class Filter {
 public:
  struct Texts {
    std::string attributes;
    std::string script;
  };

  explicit Filter(const Metadata& metadata)
      : view_(metadata.files), workspace_(metadata.workspace), mask_version_(metadata.mask_version) {}

  const Texts& texts() { return texts_ ? *texts_ : texts_.emplace(make_texts()); }

 private:
  Texts make_texts() const {
    std::string attributes = small_text(AbsolutePath(kAttributesPath)) + '\n';
    std::string cases;
    std::optional<secrets::Masker> masker;
    for (const fs::GitIndexEntry& entry :
         tracked_files(workspace_).value_or(std::vector<fs::GitIndexEntry>())) {
      const AbsolutePath path = workspace_.resolve(entry.path);
      if (!view_.masks(path) || view_.classify(path, false).kind == rules::FileClass::hide) continue;
      const std::string text = small_text(path);
      // Skip a file that the person has edited: if git took it for unchanged, it might overwrite it.
      if (fs::git_blob_name(text, entry.object.size()) != entry.object) continue;
      if (!masker) masker.emplace(placeholder_key(), mask_version_);
      const std::string shown = fs::git_blob_name(masker->mask(text).text, entry.object.size());
      if (shown == entry.object) continue;
      attributes += loose_pattern(entry.path) + " filter=escrow\n";
      cases += fmt::format("{}) git cat-file blob {} ;;\n", shown, entry.object);
    }
    return {attributes, fmt::format(kScript, cases)};
  }

  rules::FileRules view_;
  AbsolutePath workspace_;
  secrets::MaskVersion mask_version_;
  std::optional<Texts> texts_;
};

}  // namespace

std::string git_filter_config() {
  return fmt::format("[filter \"escrow\"]\n\tclean = sh {}\n", kScriptPath);
}

std::vector<GeneratedFile> git_filter_files(const Metadata& metadata) {
  const auto filter = std::make_shared<Filter>(metadata);
  return {{AbsolutePath(kAttributesPath), [filter] { return filter->texts().attributes; }},
          {AbsolutePath(kScriptPath), [filter] { return filter->texts().script; }}};
}

}  // namespace escrow::session
