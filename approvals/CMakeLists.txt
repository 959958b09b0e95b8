add_library(approvals STATIC)
escrow_sources(approvals)
target_link_libraries(approvals PUBLIC session)
