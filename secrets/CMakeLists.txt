pkg_check_modules(VECTORSCAN REQUIRED libhs)

add_library(secrets STATIC)
escrow_sources(secrets)
target_link_libraries(secrets PUBLIC rules)
target_include_directories(secrets SYSTEM PRIVATE ${VECTORSCAN_INCLUDE_DIRS})
