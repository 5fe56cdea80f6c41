claimgate_find_headers(protozero/pbf_writer.hpp)

claimgate_layer(onnx claimgate_tensor)
target_include_directories(claimgate_onnx SYSTEM PRIVATE ${header_folders})
