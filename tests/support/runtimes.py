"""An exported graph in other people's runtimes. Each gives the outputs for a batch, by name."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from ordfast.engine.encoders.openvino import cpu_core

_IN_NODE = """
const ort = require("onnxruntime-web"), fs = require("fs");
const [graph, file, ...sizes] = process.argv.slice(1), [count, ...shape] = sizes.map(Number);
(async () => {
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(fs.readFileSync(graph));
  const bytes = fs.readFileSync(file), each = bytes.length / count, all = {};
  for (let first = 0; first < count; first += 8) {
    const batch = new Uint8Array(bytes.subarray(first * each, (first + 8) * each));
    const image = new ort.Tensor("uint8", batch, [batch.length / each, ...shape]);
    for (const [name, { data }] of Object.entries(await session.run({ image })))
      (all[name] ??= []).push(...Array.from(data, Number));
  }
  console.log(JSON.stringify(all));
})();
"""


def in_onnxruntime(graph, images):
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return _joined(names, (session.run(names, {"image": batch}) for batch in _batches(images)))


def in_openvino(graph, images, precision="f32"):
    compiled = cpu_core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": precision})
    names = [output.any_name for output in compiled.outputs]
    return _joined(names, (compiled(batch).to_tuple() for batch in _batches(images)))


def in_a_browsers_runtime(graph, images):
    found = ["node", "-e", "require.resolve('onnxruntime-web')"]
    if not shutil.which("node") or subprocess.run(found, capture_output=True).returncode:
        pytest.skip("NODE_PATH has no onnxruntime-web")
    file = Path(graph).with_suffix(".pixels")
    images.tofile(file)
    command = ["node", "-e", _IN_NODE, *map(str, (graph, file, *images.shape))]
    outputs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    shapes = {"probabilities": (len(images), -1)}
    return {name: np.reshape(values, shapes.get(name, -1)) for name, values in outputs.items()}


def _batches(images):
    return np.split(images, range(8, len(images), 8))


def _joined(names, answers):
    return dict(zip(names, map(np.concatenate, zip(*answers, strict=True)), strict=True))
