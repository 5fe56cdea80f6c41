# Lends the build machine's header-only libraries to a cross build. Each is linked into a folder of the
# build, since putting /usr/include on the path would bring the wrong C library with it.
set(borrowed ${PROJECT_BINARY_DIR}/host-headers)
file(MAKE_DIRECTORY ${borrowed})

# Makes find_package(PACKAGE) succeed, and TARGET stand for the headers in FOLDER.
function(claimgate_borrow_headers package target folder)
    if(NOT IS_DIRECTORY ${CLAIMGATE_HOST_ROOT}/include/${folder})
        message(FATAL_ERROR "${package} is not installed: there is no ${CLAIMGATE_HOST_ROOT}/include/${folder}")
    endif()
    file(CREATE_LINK ${CLAIMGATE_HOST_ROOT}/include/${folder} ${borrowed}/${folder} SYMBOLIC)
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE ${borrowed})
    file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}Config.cmake)
    file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}ConfigVersion.cmake "set(PACKAGE_VERSION_COMPATIBLE ON)")
endfunction()

claimgate_borrow_headers(Boost Boost::headers boost)
claimgate_borrow_headers(CLI11 CLI11::CLI11 CLI)
claimgate_borrow_headers(fmt fmt::fmt-header-only fmt)
claimgate_borrow_headers(tomlplusplus tomlplusplus::tomlplusplus toml++)

# These are found by their headers alone.
foreach(folder fast_float protozero xxhash.h ${CLAIMGATE_MORE_HOST_HEADERS})
    file(CREATE_LINK ${CLAIMGATE_HOST_ROOT}/include/${folder} ${borrowed}/${folder} SYMBOLIC)
endforeach()
list(APPEND CMAKE_INCLUDE_PATH ${borrowed})
