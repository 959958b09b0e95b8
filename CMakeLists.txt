cmake_minimum_required(VERSION 3.25)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Paths relative to the checkout let every clone share one cache. The sloppiness is for the precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()
set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1" CACHE STRING "Assertions stay on: they state true invariants")
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each folder as one file: see escrow_sources")

project(escrow VERSION 0.2.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong)
# clang checks what each mutex guards. It also reports a deprecated call inside libstdc++ 12's stable_sort.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:-Wthread-safety;-Wno-deprecated-declarations>")
# g++ 12 reports overlaps that do not exist in std::string's operator+.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# g++ 13 takes any reference that a call returns for one into its temporary arguments.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options(-Wno-dangling-reference)
endif()
# In a unity build g++ takes every source for a header, where an unnamed namespace would be a mistake.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
add_link_options(-Wl,--as-needed -Wl,-z,relro)
include_directories(${PROJECT_SOURCE_DIR})

set(ESCROW_SANITIZE "" CACHE STRING "address,undefined or thread: see scripts/sanitize")
option(ESCROW_FUZZ "Build for libFuzzer, with clang: see scripts/fuzz" OFF)
option(ESCROW_COVERAGE "Note the lines that run, with clang" OFF)
# Defined before the flags below, which it must not have.
add_library(sanitized OBJECT EXCLUDE_FROM_ALL tests/support/sanitized.cc)
target_compile_definitions(sanitized PRIVATE ESCROW_REPORTS="${PROJECT_BINARY_DIR}/reports")
if(ESCROW_SANITIZE)
  link_libraries(sanitized)
  add_compile_options(-fsanitize=${ESCROW_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${ESCROW_SANITIZE})
endif()
if(ESCROW_SANITIZE MATCHES undefined)
  # This check needs a pipe, and takes every object for broken in the tests that use up all descriptors.
  add_compile_options(-fno-sanitize=vptr)
endif()
if(ESCROW_SANITIZE STREQUAL thread)
  # Asio has fences, which TSan does not follow.
  add_compile_options(-Wno-tsan)
  add_link_options(LINKER:--wrap=fork,--wrap=clone)
endif()
if(ESCROW_FUZZ)
  # The older ABI is for the libraries that g++ built.
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
                      -fclang-abi-compat=17)
  add_link_options(-fsanitize=address,undefined)
endif()
if(ESCROW_COVERAGE)
  # With clang. Each region has a flag in a mapped file, so a process counts even if it is killed, or ends inside
  # the sandbox.
  set(profile -fprofile-instr-generate=${PROJECT_BINARY_DIR}/coverage/%m%c.profraw)
  add_compile_options(${profile} -fcoverage-mapping "SHELL:-mllvm -runtime-counter-relocation"
                      "SHELL:-mllvm -enable-single-byte-coverage" -fclang-abi-compat=17)
  add_link_options(${profile})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)

# Compiles every source beneath the current folder into `target`. A unity build joins the sources of each
# subfolder, so a name in an unnamed namespace must be unique among its file's neighbours.
function(escrow_sources target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# One library for each folder. docs/architecture.md says which may include which.
set(ESCROW_FOLDERS base audit rules sandbox secrets fs netproxy session approvals review supervisor shim)
foreach(folder ${ESCROW_FOLDERS})
  add_subdirectory(${folder})
endforeach()

# The standard headers that nearly every file needs take g++ two seconds each time. clang refuses a precompiled
# header whose flags differ at all, and a build without unity shows what a file forgets to include.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_UNITY_BUILD AND CMAKE_BUILD_TYPE STREQUAL Release)
  set(headers algorithm array chrono filesystem functional future map memory mutex optional ranges set span
              sstream string thread unordered_map unordered_set variant vector)
  list(TRANSFORM headers REPLACE .+ <\\0>)
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_library(standard_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
  target_precompile_headers(standard_headers PRIVATE ${headers})
  foreach(folder ${ESCROW_FOLDERS})
    target_precompile_headers(${folder} REUSE_FROM standard_headers)
  endforeach()
endif()

add_subdirectory(packaging)

option(ESCROW_TESTS "Build the unit tests" ON)
if(ESCROW_TESTS)
  add_subdirectory(tests)
endif()
