add_library(review STATIC)
escrow_sources(review)
target_link_libraries(review PUBLIC approvals PRIVATE nlohmann_json::nlohmann_json)
