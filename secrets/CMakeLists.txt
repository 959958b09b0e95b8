pkg_check_modules(VECTORSCAN REQUIRED IMPORTED_TARGET libhs)

add_library(secrets STATIC)
escrow_sources(secrets)
target_link_libraries(secrets PUBLIC rules PRIVATE PkgConfig::VECTORSCAN)
