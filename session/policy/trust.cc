#include "session/policy/trust.h"

#include "base/digest.h"
#include "base/durable.h"
#include "base/file.h"
#include "base/text.h"
#include "session/places.h"

namespace escrow::session {
namespace {

// The number is the format's version.
AbsolutePath record_for(const AbsolutePath& workspace) {
  return state_directory() / "trusted-1" / hex(sha256({workspace.str()}));
}

std::string record_of(std::string_view text) {
  return hex(sha256({text})) + '\n';
}

}  // namespace

Trust trust_in(const AbsolutePath& workspace, std::string_view text) {
  const std::optional<std::string> record = read_file(record_for(workspace), 1024);
  return !record ? Trust::never_given : *record == record_of(text) ? Trust::given : Trust::for_other_text;
}

void grant_trust(const AbsolutePath& workspace, std::string_view text) {
  publish_file(record_for(workspace), record_of(text));
}

void revoke_trust(const AbsolutePath& workspace) {
  const AbsolutePath record = record_for(workspace);
  remove_tree(record);
  // Or a power cut would bring the trust back.
  if (real_path(record.parent())) sync_directory(record.parent());
}

}  // namespace escrow::session
