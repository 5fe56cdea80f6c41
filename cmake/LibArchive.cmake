# claimgate_libarchive: static where the system has it so, since the executable must run on a tester's machine.
find_path(LIBARCHIVE_INCLUDE_DIR archive.h REQUIRED)
find_library(LIBARCHIVE_LIBRARY NAMES libarchive.a archive REQUIRED)

add_library(claimgate_libarchive INTERFACE)
target_include_directories(claimgate_libarchive SYSTEM INTERFACE ${LIBARCHIVE_INCLUDE_DIR})
target_link_libraries(claimgate_libarchive INTERFACE ${LIBARCHIVE_LIBRARY})
foreach(name nettle acl lzma zstd lz4 bz2 z)
    find_library(LIBARCHIVE_${name}_LIBRARY NAMES lib${name}.a ${name})
    if(LIBARCHIVE_${name}_LIBRARY)
        target_link_libraries(claimgate_libarchive INTERFACE ${LIBARCHIVE_${name}_LIBRARY})
    endif()
endforeach()
