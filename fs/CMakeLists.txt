pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3>=3.12)
pkg_check_modules(GIT2 REQUIRED libgit2)
find_package(ZLIB REQUIRED)

add_library(fs STATIC
  changes/change_set.cc
  changes/file_diff.cc
  changes/files_in_use.cc
  changes/git_checkouts.cc
  changes/git_directory.cc
  changes/git_history.cc
  changes/git_library.cc
  changes/git_place.cc
  changes/git_refs.cc
  changes/git_work_trees.cc
  changes/hunks.cc
  changes/ignore_rules.cc
  changes/inspection.cc
  changes/judge.cc
  changes/masked_files.cc
  changes/merge.cc
  changes/other_names.cc
  changes/patch.cc
  changes/reconcile.cc
  changes/scan.cc
  changes/sides.cc
  changes/since.cc
  commit/commit.cc
  commit/discard.cc
  commit/disk.cc
  commit/edit.cc
  commit/outdated.cc
  commit/picks.cc
  commit/plan.cc
  commit/planner.cc
  commit/recovery.cc
  commit/restage.cc
  commit/selection.cc
  commit/transaction.cc
  commit/undo.cc
  commit/undo_record.cc
  fuse/directory_operations.cc
  fuse/file_operations.cc
  fuse/page_cache.cc
  fuse/request.cc
  fuse/server.cc
  fuse/spare_time.cc
  fuse/watcher.cc
  fuse/witness.cc
  fuse/workers.cc
  overlay/access.cc
  overlay/contents.cc
  overlay/draft.cc
  overlay/files.cc
  overlay/frames.cc
  overlay/git_index.cc
  overlay/git_pins.cc
  overlay/git_state.cc
  overlay/host.cc
  overlay/journal.cc
  overlay/kept.cc
  overlay/layers.cc
  overlay/lower.cc
  overlay/names.cc
  overlay/overlay.cc
  overlay/owners_rights.cc
  overlay/quota.cc
  overlay/reads.cc
  overlay/records.cc
  overlay/resolver.cc
  overlay/stat.cc
  overlay/store.cc
  overlay/sweeper.cc
  overlay/tree.cc
)
target_compile_definitions(fs PRIVATE FUSE_USE_VERSION=312)
target_link_libraries(fs PUBLIC base audit rules PRIVATE PkgConfig::FUSE ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(fs PUBLIC ${GIT2_INCLUDE_DIRS})
