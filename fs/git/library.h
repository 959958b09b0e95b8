#pragma once

#include <git2.h>
#include <git2/sys/commit.h>
#include <git2/sys/mempack.h>
#include <git2/sys/odb_backend.h>
#include <git2/sys/repository.h>

#include <string>
#include <string_view>

#include "base/late_library.h"

// libgit2 and what it needs take longer to load than all other libraries together, so it is loaded late.
namespace escrow::fs {

// Throws with libgit2's own reason if `result` is negative.
void check_git(int result, std::string_view action);

// The first call loads and starts libgit2, which takes about 15 ms. Throws if it is not installed.
void* find_in_libgit2(const char* name);

// The name of the blob with these bytes, in a repository whose names have `digits` hexadecimal digits.
std::string git_blob_name(std::string_view bytes, size_t digits);

}  // namespace escrow::fs

namespace escrow {
ESCROW_LATE(fs::find_in_libgit2, git_attr_get);
ESCROW_LATE(fs::find_in_libgit2, git_attr_value);
ESCROW_LATE(fs::find_in_libgit2, git_blob_free);
ESCROW_LATE(fs::find_in_libgit2, git_blob_lookup);
ESCROW_LATE(fs::find_in_libgit2, git_blob_rawcontent);
ESCROW_LATE(fs::find_in_libgit2, git_blob_rawsize);
ESCROW_LATE(fs::find_in_libgit2, git_branch_name_is_valid);
ESCROW_LATE(fs::find_in_libgit2, git_buf_dispose);
ESCROW_LATE(fs::find_in_libgit2, git_commit_author);
ESCROW_LATE(fs::find_in_libgit2, git_commit_create_from_ids);
ESCROW_LATE(fs::find_in_libgit2, git_commit_free);
ESCROW_LATE(fs::find_in_libgit2, git_commit_id);
ESCROW_LATE(fs::find_in_libgit2, git_commit_lookup);
ESCROW_LATE(fs::find_in_libgit2, git_commit_message);
ESCROW_LATE(fs::find_in_libgit2, git_commit_parent);
ESCROW_LATE(fs::find_in_libgit2, git_commit_parent_id);
ESCROW_LATE(fs::find_in_libgit2, git_commit_parentcount);
ESCROW_LATE(fs::find_in_libgit2, git_commit_time);
ESCROW_LATE(fs::find_in_libgit2, git_commit_tree_id);
ESCROW_LATE(fs::find_in_libgit2, git_config_add_file_ondisk);
ESCROW_LATE(fs::find_in_libgit2, git_config_foreach);
ESCROW_LATE(fs::find_in_libgit2, git_config_free);
ESCROW_LATE(fs::find_in_libgit2, git_config_get_bool);
ESCROW_LATE(fs::find_in_libgit2, git_config_get_path);
ESCROW_LATE(fs::find_in_libgit2, git_config_get_string);
ESCROW_LATE(fs::find_in_libgit2, git_config_open_default);
ESCROW_LATE(fs::find_in_libgit2, git_diff_buffers);
ESCROW_LATE(fs::find_in_libgit2, git_diff_options_init);
ESCROW_LATE(fs::find_in_libgit2, git_error_last);
ESCROW_LATE(fs::find_in_libgit2, git_filter_list_apply_to_buffer);
ESCROW_LATE(fs::find_in_libgit2, git_filter_list_free);
ESCROW_LATE(fs::find_in_libgit2, git_filter_list_load);
ESCROW_LATE(fs::find_in_libgit2, git_ignore_path_is_ignored);
ESCROW_LATE(fs::find_in_libgit2, git_mempack_new);
ESCROW_LATE(fs::find_in_libgit2, git_merge_file);
ESCROW_LATE(fs::find_in_libgit2, git_merge_file_result_free);
ESCROW_LATE(fs::find_in_libgit2, git_message_prettify);
ESCROW_LATE(fs::find_in_libgit2, git_object_free);
ESCROW_LATE(fs::find_in_libgit2, git_object_id);
ESCROW_LATE(fs::find_in_libgit2, git_object_lookup);
ESCROW_LATE(fs::find_in_libgit2, git_object_peel);
ESCROW_LATE(fs::find_in_libgit2, git_odb_add_backend);
ESCROW_LATE(fs::find_in_libgit2, git_odb_add_disk_alternate);
ESCROW_LATE(fs::find_in_libgit2, git_odb_backend_data_alloc);
ESCROW_LATE(fs::find_in_libgit2, git_odb_backend_data_free);
ESCROW_LATE(fs::find_in_libgit2, git_odb_exists);
ESCROW_LATE(fs::find_in_libgit2, git_odb_free);
ESCROW_LATE(fs::find_in_libgit2, git_odb_hash);
ESCROW_LATE(fs::find_in_libgit2, git_odb_new);
ESCROW_LATE(fs::find_in_libgit2, git_odb_read_header);
ESCROW_LATE(fs::find_in_libgit2, git_odb_write);
ESCROW_LATE(fs::find_in_libgit2, git_oid_equal);
ESCROW_LATE(fs::find_in_libgit2, git_oid_fromstr);
ESCROW_LATE(fs::find_in_libgit2, git_oid_tostr_s);
ESCROW_LATE(fs::find_in_libgit2, git_packbuilder_free);
ESCROW_LATE(fs::find_in_libgit2, git_packbuilder_insert);
ESCROW_LATE(fs::find_in_libgit2, git_packbuilder_new);
ESCROW_LATE(fs::find_in_libgit2, git_packbuilder_object_count);
ESCROW_LATE(fs::find_in_libgit2, git_packbuilder_write);
ESCROW_LATE(fs::find_in_libgit2, git_patch_free);
ESCROW_LATE(fs::find_in_libgit2, git_patch_from_buffers);
ESCROW_LATE(fs::find_in_libgit2, git_patch_line_stats);
ESCROW_LATE(fs::find_in_libgit2, git_patch_to_buf);
ESCROW_LATE(fs::find_in_libgit2, git_reference_foreach_name);
ESCROW_LATE(fs::find_in_libgit2, git_reference_name_to_id);
ESCROW_LATE(fs::find_in_libgit2, git_repository_config);
ESCROW_LATE(fs::find_in_libgit2, git_repository_config_snapshot);
ESCROW_LATE(fs::find_in_libgit2, git_repository_free);
ESCROW_LATE(fs::find_in_libgit2, git_repository_new);
ESCROW_LATE(fs::find_in_libgit2, git_repository_odb);
ESCROW_LATE(fs::find_in_libgit2, git_repository_open_ext);
ESCROW_LATE(fs::find_in_libgit2, git_repository_path);
ESCROW_LATE(fs::find_in_libgit2, git_repository_set_workdir);
ESCROW_LATE(fs::find_in_libgit2, git_repository_workdir);
ESCROW_LATE(fs::find_in_libgit2, git_repository_wrap_odb);
ESCROW_LATE(fs::find_in_libgit2, git_revparse_single);
ESCROW_LATE(fs::find_in_libgit2, git_signature_free);
ESCROW_LATE(fs::find_in_libgit2, git_signature_now);
ESCROW_LATE(fs::find_in_libgit2, git_tag_free);
ESCROW_LATE(fs::find_in_libgit2, git_tag_lookup);
ESCROW_LATE(fs::find_in_libgit2, git_tag_message);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_byindex);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_byname);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_bypath);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_filemode);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_free);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_id);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_name);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entry_type);
ESCROW_LATE(fs::find_in_libgit2, git_tree_entrycount);
ESCROW_LATE(fs::find_in_libgit2, git_tree_free);
ESCROW_LATE(fs::find_in_libgit2, git_tree_id);
ESCROW_LATE(fs::find_in_libgit2, git_tree_lookup);
ESCROW_LATE(fs::find_in_libgit2, git_treebuilder_entrycount);
ESCROW_LATE(fs::find_in_libgit2, git_treebuilder_free);
ESCROW_LATE(fs::find_in_libgit2, git_treebuilder_get);
ESCROW_LATE(fs::find_in_libgit2, git_treebuilder_insert);
ESCROW_LATE(fs::find_in_libgit2, git_treebuilder_new);
ESCROW_LATE(fs::find_in_libgit2, git_treebuilder_remove);
ESCROW_LATE(fs::find_in_libgit2, git_treebuilder_write);
}  // namespace escrow
