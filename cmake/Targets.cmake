# How this project's libraries, plugins and programs are built.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the installed layout, so the executable finds its plugins the same way in both.
set(CLAIMGATE_PLUGIN_SUBDIR lib/claimgate)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CLAIMGATE_CCACHE ccache)
if(CLAIMGATE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_C_COMPILER_LAUNCHER ${CLAIMGATE_CCACHE})
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CLAIMGATE_CCACHE})
endif()

# Designated initialisers leave fields out on purpose, and GCC 12's -Wrestrict misreads std::string.
# A switch that forgets an enumerator, such as a new pointwise mode, is an error in every build.
add_compile_options(-Wall -Wextra -Wpedantic -Werror=switch -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${CLAIMGATE_WERROR}>:-Werror>)
if(CMAKE_UNITY_BUILD)  # Sources look like headers there, and one's locals shadow another's constants.
    add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage;-Wshadow=local>")
else()
    add_compile_options(-Wshadow)
endif()

if(WIN32)
    add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX=1)
    # GCC cannot align the stack for AVX on Windows, yet spills registers as if it could (its bug 54412).
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move>)
    # No DLL of ours to ship, and as much stack as Linux gives.
    add_link_options(-static LINKER:--stack,8388608)
elseif(APPLE)
    add_link_options(LINKER:-dead_strip)
else()
    add_compile_options(-ffunction-sections -fdata-sections)
    add_link_options(LINKER:--gc-sections)
endif()

if(CLAIMGATE_SANITIZE)
    add_compile_options(-fsanitize=${CLAIMGATE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    # A program must export the sanitizers' runtime to its plugins.
    add_link_options(-fsanitize=${CLAIMGATE_SANITIZE}
        "$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:-Wl,--exclude-libs=ALL>")
elseif(NOT APPLE)
    # A private C++ runtime runs on any machine, and never clashes with the one that an engine brings.
    add_link_options(-static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()

# For loops over numbers. Fused multiply-adds would make seeded inputs differ between platforms.
set(CLAIMGATE_ARITHMETIC_OPTIONS -ffp-contract=off -fno-math-errno -fno-trapping-math
    $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# Sets VARIABLE to the sources in and below the current folder, less those of other targets and platforms.
function(claimgate_sources variable)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.c)
    file(GLOB own_targets RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
    foreach(list ${own_targets})
        cmake_path(GET list PARENT_PATH folder)
        list(FILTER sources EXCLUDE REGEX "^${folder}/")
    endforeach()
    if(WIN32)
        list(FILTER sources EXCLUDE REGEX "^(posix|linux|macos)/")
    elseif(APPLE)
        list(FILTER sources EXCLUDE REGEX "^(windows|linux)/")
    else()
        list(FILTER sources EXCLUDE REGEX "^(windows|macos)/")
    endif()
    list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
    set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Sets header_folders to where these headers are, for header-only libraries that have no CMake target.
function(claimgate_find_headers)
    foreach(header ${ARGN})
        string(MAKE_C_IDENTIFIER CLAIMGATE_${header} folder)
        find_path(${folder} ${header} REQUIRED)
        list(APPEND folders ${${folder}})
    endforeach()
    set(header_folders ${folders} PARENT_SCOPE)
endfunction()

# Makes the current folder the library claimgate_NAME, which links the further arguments.
function(claimgate_layer name)
    claimgate_sources(sources)
    add_library(claimgate_${name} STATIC ${sources})
    target_include_directories(claimgate_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(claimgate_${name} PUBLIC ${ARGN})
endfunction()

# Makes the current folder the plugin that `--plugin NAME` loads.
function(claimgate_plugin name)
    claimgate_sources(sources)
    add_library(claimgate_plugin_${name} MODULE ${sources})
    target_include_directories(claimgate_plugin_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(claimgate_plugin_${name} PRIVATE ${ARGN})
    # A bridge declares for itself the C structs of the library that it calls, so their names differ.
    if(CLAIMGATE_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
        target_compile_options(claimgate_plugin_${name} PRIVATE -fno-sanitize=function)
    endif()
    set_target_properties(claimgate_plugin_${name} PROPERTIES
        PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CLAIMGATE_PLUGIN_SUBDIR})
    set_property(GLOBAL APPEND PROPERTY CLAIMGATE_PLUGINS claimgate_plugin_${name})
endfunction()

# Adds each folder in PARENT that has a CMakeLists.txt.
function(claimgate_add_subdirectories parent)
    file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
    foreach(list ${lists})
        cmake_path(GET list PARENT_PATH folder)
        add_subdirectory(${folder})
    endforeach()
endfunction()
