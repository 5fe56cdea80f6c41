claimgate_find_headers(dtl/dtl.hpp)

claimgate_layer(harvest claimgate_logs claimgate_report)
target_include_directories(claimgate_harvest SYSTEM PRIVATE ${header_folders})
# dtl 1.20 has a faulty setter, which is never called. Clang 19 must not look inside it.
target_compile_options(claimgate_harvest PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20>")
