"""Running an fp16 ONNX graph on the CPU as a GPU would round it."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def run_rounded(graph_bytes, pixels):
    return rounded(graph_bytes)(pixels)


def rounded(graph_bytes):
    """Each node sums in fp32, and each fp16 result is rounded to fp16, overflow and all.

    ONNX Runtime's CPU kernels would otherwise keep fp32 from one node to the next.
    """
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph_bytes), True, True)
    graph, half, full = model.graph, TensorProto.FLOAT16, TensorProto.FLOAT
    halves = {v.name for v in graph.value_info if v.type.tensor_type.elem_type == half}
    for tensor in (tensor for tensor in graph.initializer if tensor.data_type == half):
        widened = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(widened, tensor.name))
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == half:
                attribute.i = full
        for index, name in enumerate(node.output):
            if name in halves:
                node.output[index] = f"{name}/exact"
                nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/16"], to=half))
                nodes.append(helper.make_node("Cast", [f"{name}/16"], [name], to=full))
    graph.CopyFrom(
        helper.make_graph(nodes, "rounded", graph.input, graph.output, graph.initializer)
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda pixels: session.run(None, {"pixels": pixels})[0]
