pkg_check_modules(NETPROXY REQUIRED IMPORTED_TARGET
  libbrotlidec libbrotlienc libcares libnghttp2 libnl-3.0 libzstd zlib)

add_library(netproxy STATIC)
escrow_sources(netproxy)
target_link_libraries(netproxy PUBLIC audit rules secrets OpenSSL::SSL PRIVATE PkgConfig::NETPROXY nlohmann_json::nlohmann_json)
# It runs a few times a day, and optimising the JSON library takes longer than that.
set_source_files_properties(login/login_file.cc PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-O1>)
