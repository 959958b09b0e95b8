#pragma once

#include <string_view>

// Git LFS installs its hooks whenever it runs in a repository that lacks them. They run only git-lfs.
namespace escrow::review {

bool is_lfs_hook_name(std::string_view name);

// Whether `text` is the hook of that name as git-lfs writes it. Its versions differ in a message alone.
bool is_lfs_hook(std::string_view name, std::string_view text);

}  // namespace escrow::review
