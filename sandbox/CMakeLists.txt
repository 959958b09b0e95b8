pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

add_library(sandbox STATIC)
escrow_sources(sandbox)
target_link_libraries(sandbox PUBLIC base PRIVATE PkgConfig::SECCOMP)
