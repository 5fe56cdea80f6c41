find_package(Boost 1.81 CONFIG REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
claimgate_find_headers(fast_float/fast_float.h xxhash.h)

claimgate_layer(base claimgate_os)
target_link_libraries(claimgate_base PRIVATE Boost::headers)
target_include_directories(claimgate_base SYSTEM PRIVATE ${header_folders})
get_target_property(fmt_include_dirs fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(claimgate_base SYSTEM PUBLIC ${fmt_include_dirs})
# Only format.cpp holds {fmt}'s implementation; everything else sees its small core header.
set_source_files_properties(format.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS CLAIMGATE_VERSION="${PROJECT_VERSION}")
# As with os/posix/hasher.cpp, which it calls.
set_source_files_properties(hash.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
