pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

add_library(audit STATIC)
escrow_sources(audit)
target_link_libraries(audit PUBLIC base PRIVATE PkgConfig::ZSTD)
