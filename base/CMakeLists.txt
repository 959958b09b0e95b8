add_library(base STATIC)
escrow_sources(base)
# As a shared library, spdlog would add a tenth to the time that the program takes to load.
target_link_libraries(base PUBLIC fmt::fmt OpenSSL::Crypto Threads::Threads
  PRIVATE spdlog::spdlog_header_only nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# For SHA256_Init: the newer interface first loads OpenSSL's configuration and providers, which takes milliseconds.
target_compile_definitions(base PRIVATE OPENSSL_SUPPRESS_DEPRECATED)
