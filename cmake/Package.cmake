# The .deb and the relocatable .tar.gz: what Install.cmake installs, with the suite and the manuals.

set(generated ${PROJECT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${generated}/claimgate.1 ${generated}/claimgate VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND claimgate manual > ${generated}/claimgate.1
    COMMAND claimgate completion > ${generated}/claimgate
    DEPENDS claimgate)
add_custom_target(claimgate_manuals ALL DEPENDS ${generated}/claimgate.1 ${generated}/claimgate)
add_dependencies(claimgate_product claimgate_manuals)

install(FILES ${generated}/claimgate.1 DESTINATION share/man/man1)
install(FILES ${generated}/claimgate DESTINATION share/bash-completion/completions)
install(DIRECTORY suite examples DESTINATION share/claimgate USE_SOURCE_PERMISSIONS)
install(FILES engines/example/example.c DESTINATION share/claimgate/examples)

# The manual lies apart from the files that it links to, so those links are rewritten.
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.md docs/*.md bench/*.md bench/*/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
    file(READ ${page} text)
    string(REPLACE "engines/example/example.c)" "examples/example.c)" text "${text}")
    string(REGEX REPLACE "\\]\\(([./]*)(examples|suite)" "](\\1../../claimgate/\\2" text "${text}")
    string(REGEX REPLACE "\\]\\(([./]*)include/" "](\\1../../../include/" text "${text}")
    file(WRITE ${generated}/manual/${page} "${text}")
    cmake_path(GET page PARENT_PATH folder)
    install(FILES ${generated}/manual/${page} DESTINATION share/doc/claimgate/${folder})
endforeach()
install(FILES docs/matrix.png DESTINATION share/doc/claimgate/docs)

# The notices of the libraries that are linked in.
foreach(package libboost1.81-dev libcli11-dev libfmt-dev libtomlplusplus-dev libmbedtls-dev libarchive-dev
                liblzma-dev libzstd-dev liblz4-dev libbz2-dev zlib1g-dev
                libprotozero-dev libutf8proc-dev libfast-float-dev libxxhash-dev)
    install(FILES ${CLAIMGATE_HOST_ROOT}/share/doc/${package}/copyright DESTINATION share/claimgate/licenses
            RENAME ${package}.txt OPTIONAL)
endforeach()

set(CPACK_GENERATOR TGZ)
if(NOT APPLE)
    list(APPEND CPACK_GENERATOR DEB)
endif()
string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME claimgate-${PROJECT_VERSION}-${system}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The claimgate maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gate a build on the graphs that DNN engines support")
set(CPACK_PACKAGE_DESCRIPTION "claimgate pins which engine supports which graph on which architecture,
and fails when that stops being true.")
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} Unspecified /)  # Not the wheel's launcher.
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The plugin loads oneDNN when it starts, so dpkg cannot see the need.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdnnl2 | libdnnl3")
include(CPack)
