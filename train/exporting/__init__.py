"""Writing a model folder: ONNX, weights and int8."""
