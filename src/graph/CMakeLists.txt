claimgate_layer(graph claimgate_onnx)
