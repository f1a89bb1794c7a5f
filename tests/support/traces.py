"""Tracing a network for ONNX takes seconds, so the tests that train trace each tiny one once."""

import onnx
import torch
from onnxscript import ir

from ordfast.nn.encoder import AdaptiveEncoder

_export, _traces = torch.onnx.export, {}


def shared_export(module, arguments, **options):
    """What `torch.onnx.export` gives: the same graph, with this module's weights."""
    [encoder] = [each for each in module.modules() if isinstance(each, AdaptiveEncoder)]
    if not encoder.backbone.pretrained_cfg["architecture"].startswith("test_"):
        return _export(module, arguments, **options)
    key = repr(module), encoder.spec, arguments[0].shape, AdaptiveEncoder.forward
    if key not in _traces:
        traced = _export(module, arguments, optimize=False, **options)
        _traces[key] = traced.model_proto.SerializeToString()
    program = torch.onnx.ONNXProgram(ir.from_proto(onnx.load_from_string(_traces[key])), None)
    weights = module.state_dict()
    program.apply_weights(
        {k: weights[k] for k in weights.keys() & program.model.graph.initializers}
    )
    program.optimize()
    return program
