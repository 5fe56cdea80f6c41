claimgate_layer(numerics claimgate_graph)
target_compile_options(claimgate_numerics PRIVATE ${CLAIMGATE_ARITHMETIC_OPTIONS})

# One kernel, compiled for each vector width. On other processors the wider two are never chosen.
set(kernel_options -O3 -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(avx2_options -mavx2 -mfma)
    set(avx512_options -mavx512f -mfma)
endif()
foreach(width portable avx2 avx512)
    set(options ${kernel_options} ${${width}_options})
    set_source_files_properties(reference/gemm/kernels_${width}.cpp PROPERTIES COMPILE_OPTIONS "${options}")
endforeach()
