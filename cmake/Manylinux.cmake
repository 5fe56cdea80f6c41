# Toolchain file: builds with a compiler whose C library is older than Debian's, and with nothing from the system.
# scripts/collect-dependencies provides the other libraries.
cmake_path(SET CLAIMGATE_HOST_ROOT NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/dependencies)
list(APPEND CMAKE_PREFIX_PATH ${CLAIMGATE_HOST_ROOT})
include(${CMAKE_CURRENT_LIST_DIR}/Cross.cmake)
