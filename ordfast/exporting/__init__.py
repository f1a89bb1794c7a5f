"""A whole model as one ONNX graph, for runtimes that know nothing of ordfast."""
