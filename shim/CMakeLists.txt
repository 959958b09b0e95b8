find_package(CLI11 REQUIRED)

file(GLOB page_files CONFIGURE_DEPENDS web/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(page_file ${page_files})
  get_filename_component(name ${page_file} NAME)
  file(READ ${page_file} text)
  string(APPEND PAGE_FILES "  if (name == \"${name}\") return R\"page(${text})page\";\n")
endforeach()
configure_file(web/page_files.cc.in page_files.cc @ONLY)

add_library(shim STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/page_files.cc)
escrow_sources(shim)
get_target_property(sources shim SOURCES)
list(FILTER sources EXCLUDE REGEX "/cli/main[.]cc$")
set_target_properties(shim PROPERTIES SOURCES "${sources}")
target_link_libraries(shim PUBLIC review supervisor PRIVATE CLI11::CLI11)
# It runs once, on a few words, and is slow to optimise. At -O0 the whole program would get its std::string.
set_source_files_properties(cli/parser.cc PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-O1>)

add_executable(escrow cli/main.cc)
# The loader searches the libraries in order, and finds most symbols in these. The C++ library is the system's,
# since an older compiler's own copy lacks symbols that the system's other libraries need.
target_link_options(escrow PRIVATE
  LINKER:--no-as-needed,$<TARGET_FILE:OpenSSL::Crypto>,-l:libstdc++.so.6,-l:libc.so.6,--as-needed)
target_link_libraries(escrow PRIVATE shim)
set_source_files_properties(cli/main.cc views/har.cc views/otlp.cc PROPERTIES
  COMPILE_DEFINITIONS ESCROW_VERSION="${PROJECT_VERSION}")
set_target_properties(escrow PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
