add_library(base STATIC)
escrow_sources(base)
target_link_libraries(base PUBLIC fmt::fmt OpenSSL::Crypto Threads::Threads PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json)
# For SHA256_Init: the newer interface first loads OpenSSL's configuration and providers, which takes milliseconds.
target_compile_definitions(base PRIVATE OPENSSL_SUPPRESS_DEPRECATED)
