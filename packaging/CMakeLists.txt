# The binary writes its own manual page and completions, so they cannot fall behind its flags.
function(escrow_document name destination)
  list(JOIN ARGN " " arguments)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:escrow>\" ${arguments} OUTPUT_FILE \"${file}\"
                                COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION share/${destination})
endfunction()

install(TARGETS escrow DESTINATION bin)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/clients/worker/escrow-worker DESTINATION bin)
escrow_document(escrow.1 man/man1 manual)
escrow_document(escrow bash-completion/completions completions bash)
escrow_document(_escrow zsh/vendor-completions completions zsh)
escrow_document(escrow.fish fish/vendor_completions.d completions fish)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/escrow)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/escrow)
install(FILES ${PROJECT_SOURCE_DIR}/docs/escrow.schema.json DESTINATION share/escrow)
# The manual links to these.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/rules DESTINATION share/doc/escrow FILES_MATCHING PATTERN *.toml)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/support DESTINATION share/doc/escrow/examples
        USE_SOURCE_PERMISSIONS)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/escrow RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The escrow authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "run an agent with its file changes held for review")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "escrow runs a command on an overlay filesystem, behind a proxy that enforces an\nallowlist and keeps credentials out. Afterwards you commit or discard.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The tools do not see the libraries of base/late_library.h.
string(REGEX MATCH "^[0-9]+[.][0-9]+" git2_series "${GIT2_VERSION}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "ca-certificates, libgit2-${git2_series}, libarchive13t64 | libarchive13, libvectorscan5 | libhyperscan5, libidn2-0")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS fuse3)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/postinst ${CMAKE_CURRENT_SOURCE_DIR}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
