find_package(GTest REQUIRED)

# Tests are written once and compiled often; their own speed does not matter.
add_compile_options(-O0)

add_library(faults STATIC support/faults.cc support/volatile_disk.cc)
target_link_libraries(faults PUBLIC base)
set_target_properties(faults PROPERTIES UNITY_BUILD OFF)

# build/tests/NAME_test, from tests/NAME/, tests the library NAME.
function(escrow_test name)
  add_executable(${name}_test)
  escrow_sources(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${name} faults GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

foreach(folder ${ESCROW_FOLDERS} fuzz)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
