# The zip for Windows. It has the build tree's layout, and runs where it is unpacked.
get_property(plugins GLOBAL PROPERTY CLAIMGATE_PLUGINS)
set(in_zip COMPONENT zip EXCLUDE_FROM_ALL)

install(TARGETS claimgate DESTINATION bin ${in_zip})
install(TARGETS ${plugins} DESTINATION ${CLAIMGATE_PLUGIN_SUBDIR} ${in_zip})
install(DIRECTORY python DESTINATION ${CLAIMGATE_PLUGIN_SUBDIR} ${in_zip} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY include/ DESTINATION include ${in_zip})
install(DIRECTORY suite/ DESTINATION share/claimgate/suite ${in_zip})
install(DIRECTORY docs/ DESTINATION docs ${in_zip})
install(FILES README.md CHANGELOG.md ARCHITECTURE.md CONTRIBUTING.md DESTINATION . ${in_zip})
# What the manual links to.
install(DIRECTORY examples DESTINATION . ${in_zip} PATTERN __pycache__ EXCLUDE)
foreach(file bench/README.md bench/faults/README.md suite/README.md suite/support-matrix.md engines/example/example.c)
    cmake_path(GET file PARENT_PATH folder)
    install(FILES ${file} DESTINATION ${folder} ${in_zip})
endforeach()

# The notices of the libraries that are linked in.
foreach(package libboost1.81-dev libcli11-dev libfmt-dev libtomlplusplus-dev libarchive-dev libz-mingw-w64-dev
                mingw-w64-common libprotozero-dev libfast-float-dev libxxhash-dev)
    install(FILES ${CLAIMGATE_HOST_ROOT}/share/doc/${package}/copyright DESTINATION share/claimgate/licenses
            RENAME ${package}.txt OPTIONAL ${in_zip})
endforeach()

set(CPACK_GENERATOR ZIP)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} zip /)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_FILE_NAME claimgate-${PROJECT_VERSION}-windows-x86_64)
set(CPACK_STRIP_FILES ON)
include(CPack)

# The engines that tests/windows tries the zip with, when the other tests are not built.
if(NOT CLAIMGATE_BUILD_TESTS)
    add_subdirectory(tests/engines/scripted EXCLUDE_FROM_ALL)
    add_subdirectory(tests/engines/rocm EXCLUDE_FROM_ALL)
endif()
