add_library(session STATIC)
escrow_sources(session)
target_link_libraries(session PUBLIC fs netproxy sandbox PRIVATE nlohmann_json::nlohmann_json)
