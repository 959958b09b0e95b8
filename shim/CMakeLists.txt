pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB page_files CONFIGURE_DEPENDS web/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(page_file ${page_files})
  get_filename_component(name ${page_file} NAME)
  file(READ ${page_file} text)
  string(APPEND PAGE_FILES "  if (name == \"${name}\") return R\"page(${text})page\";\n")
endforeach()
configure_file(web/page_files.cc.in page_files.cc @ONLY)

add_library(shim STATIC
  acp/messages.cc
  acp/opening.cc
  acp/output_filter.cc
  cli/cat.cc
  cli/checkpoint.cc
  cli/commit.cc
  cli/completions.cc
  cli/diff.cc
  cli/doctor.cc
  cli/log.cc
  cli/manual.cc
  cli/parser.cc
  cli/pending.cc
  cli/project.cc
  cli/request.cc
  cli/review.cc
  cli/rules.cc
  cli/run.cc
  cli/selection.cc
  cli/sessions.cc
  cli/status.cc
  console/editor.cc
  console/keyboard.cc
  console/messages.cc
  console/output.cc
  console/progress.cc
  doctor/checks.cc
  gates/desk.cc
  gates/dispatch.cc
  gates/encoding.cc
  gates/gatehouse.cc
  gates/herald.cc
  gates/outbox.cc
  gates/pending.cc
  gates/post.cc
  gates/presentation.cc
  gates/sensitive_names.cc
  gates/sensitive_reads.cc
  gates/sentry.cc
  gates/session_rules.cc
  history/activity.cc
  history/contacts.cc
  history/event_text.cc
  history/filter.cc
  history/follow.cc
  history/har.cc
  history/host_table.cc
  history/learn.cc
  history/paragraph.cc
  history/stale_reads.cc
  history/story.cc
  history/times.cc
  history/traffic.cc
  limits/cgroup.cc
  limits/disk_share.cc
  limits/usage.cc
  limits/watchdog.cc
  policy/check.cc
  policy/layers.cc
  policy/starter.cc
  policy/trust.cc
  relay/acp_relay.cc
  relay/pipe_relay.cc
  relay/screen_modes.cc
  relay/standard_input.cc
  relay/terminal_relay.cc
  relay/user_terminal.cc
  review/answers.cc
  review/comparison.cc
  review/content_search.cc
  review/decisions.cc
  review/git_config.cc
  review/hunk_view.cc
  review/install_scripts.cc
  review/interruption.cc
  review/lfs_hooks.cc
  review/patch_view.cc
  review/prompt.cc
  review/recovery.cc
  review/requests.cc
  review/review.cc
  review/risks.cc
  review/staged.cc
  review/summary.cc
  review/visible.cc
  review/walk.cc
  run/command_files.cc
  run/editor_event.cc
  run/environment.cc
  run/git_filter.cc
  run/git_settings.cc
  run/idle_hides.cc
  run/inherited_json.cc
  run/job.cc
  run/network.cc
  run/plan.cc
  run/run.cc
  run/signals.cc
  run/terms.cc
  run/view.cc
  run/workspace_secrets.cc
  sandbox/channel.cc
  sandbox/confinement.cc
  sandbox/identity.cc
  sandbox/init.cc
  sandbox/lookout.cc
  sandbox/namespaces.cc
  sandbox/root.cc
  sandbox/sandbox.cc
  sandbox/warm_up.cc
  session/control.cc
  session/description.cc
  session/masking.cc
  session/places.cc
  session/session.cc
  session/workspace.cc
  web/documents.cc
  web/server.cc
  web/site.cc
  ${CMAKE_CURRENT_BINARY_DIR}/page_files.cc
)
target_link_libraries(shim
  PUBLIC fs netproxy rules audit
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::SECCOMP)
# It runs once, on a few words, and is slow to optimise. At -O0 the whole program would get its std::string.
set_source_files_properties(cli/parser.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(escrow cli/main.cc)
# The loader searches the libraries in order, and finds most symbols in these.
target_link_options(escrow PRIVATE
  LINKER:--no-as-needed,$<TARGET_FILE:OpenSSL::Crypto>,-lstdc++,$<TARGET_FILE:spdlog::spdlog>,-l:libc.so.6,--as-needed)
target_link_libraries(escrow PRIVATE shim)
set_source_files_properties(cli/main.cc history/har.cc PROPERTIES
  COMPILE_DEFINITIONS ESCROW_VERSION="${PROJECT_VERSION}")
set_target_properties(escrow PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
