#pragma once

#include <memory>
#include <vector>

#include "base/generated_file.h"
#include "base/path.h"
#include "rules/file_rules.h"
#include "secrets/credentials.h"
#include "session/view/environment.h"

namespace escrow::session {

// The person's git configuration as the command gets it: whole, with placeholders for credentials, and
// without the few settings that cannot work inside. docs/sandbox.md lists those.
class GitSettings {
 public:
  GitSettings(const rules::FileRules& view, const AbsolutePath& home, const AbsolutePath& workspace,
              const secrets::Credentials& credentials);

  // /etc/gitconfig, ~/.gitconfig, and a copy of each file that they include. Each is made when git opens it.
  std::vector<GeneratedFile> files() const;

  // Adds the identity and settings that the person has in variables. Then turns signing off, which this way
  // overrides a repository's own settings too: the keys are not inside.
  void add_variables(Environment& environment) const;

 private:
  class Translator;
  std::shared_ptr<const Translator> translator_;
};

}  // namespace escrow::session
