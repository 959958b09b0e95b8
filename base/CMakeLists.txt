add_library(base STATIC)
escrow_sources(base)
target_link_libraries(base PUBLIC fmt::fmt OpenSSL::Crypto Threads::Threads PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json)
