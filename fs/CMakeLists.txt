pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3>=3.12)
pkg_check_modules(GIT2 REQUIRED libgit2)
find_package(ZLIB REQUIRED)

add_library(fs STATIC)
escrow_sources(fs)
target_compile_definitions(fs PRIVATE FUSE_USE_VERSION=312)
target_link_libraries(fs PUBLIC base audit rules PRIVATE PkgConfig::FUSE ZLIB::ZLIB)
target_include_directories(fs PUBLIC ${GIT2_INCLUDE_DIRS})
