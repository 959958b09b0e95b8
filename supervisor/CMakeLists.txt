add_library(supervisor STATIC)
escrow_sources(supervisor)
target_link_libraries(supervisor PUBLIC approvals PRIVATE nlohmann_json::nlohmann_json)
