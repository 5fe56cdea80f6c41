# What other projects get: claimgate::claimgate (the program), claimgate::engine (the plugin header) and the
# test helpers, alike from find_package(claimgate) and from add_subdirectory() or FetchContent.

add_library(claimgate_engine_header INTERFACE)
target_include_directories(claimgate_engine_header INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
set_target_properties(claimgate_engine_header PROPERTIES EXPORT_NAME engine)
add_library(claimgate::engine ALIAS claimgate_engine_header)
add_executable(claimgate::claimgate ALIAS claimgate)
include(${CMAKE_CURRENT_LIST_DIR}/ClaimgateTestHelpers.cmake)

option(CLAIMGATE_INSTALL "Install claimgate" ${PROJECT_IS_TOP_LEVEL})
if(NOT CLAIMGATE_INSTALL)
    return()
endif()

# Installs the programs and modules made in and below FOLDER where the build tree has them, since the
# executable finds them by their place relative to its own.
function(claimgate_install_beside folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target ${targets})
        get_target_property(type ${target} TYPE)
        if(type STREQUAL EXECUTABLE)
            get_target_property(built_in ${target} RUNTIME_OUTPUT_DIRECTORY)
        elseif(type MATCHES "^(MODULE|SHARED)_LIBRARY$")
            get_target_property(built_in ${target} LIBRARY_OUTPUT_DIRECTORY)
        else()
            continue()
        endif()
        if(built_in)
            file(RELATIVE_PATH destination ${PROJECT_BINARY_DIR} ${built_in})
            set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
            install(TARGETS ${target} DESTINATION ${destination})
        endif()
    endforeach()
    get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(child ${children})
        claimgate_install_beside(${child})
    endforeach()
endfunction()

get_directory_property(folders SUBDIRECTORIES)
list(FILTER folders INCLUDE REGEX "/(engines|helpers)/[^/]+$")
foreach(folder ${folders})
    claimgate_install_beside(${folder})
endforeach()

install(TARGETS claimgate claimgate_engine_header EXPORT claimgate RUNTIME DESTINATION bin)
install(DIRECTORY python DESTINATION ${CLAIMGATE_PLUGIN_SUBDIR} PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
    install(FILES python/claimgate_launcher.py DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT wheel)
endif()
install(FILES include/claimgate/engine.h DESTINATION include/claimgate)

include(CMakePackageConfigHelpers)
set(package_dir lib/cmake/claimgate)
write_basic_package_version_file(claimgateConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(EXPORT claimgate NAMESPACE claimgate:: FILE claimgateTargets.cmake DESTINATION ${package_dir})
install(FILES cmake/claimgateConfig.cmake cmake/ClaimgateTestHelpers.cmake cmake/read_test_categories.py
              ${PROJECT_BINARY_DIR}/claimgateConfigVersion.cmake DESTINATION ${package_dir})
