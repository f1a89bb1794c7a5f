"""python native_arguments.py BUILD_FOLDER ROUNDS: wrong arguments for the module that is there."""

import random
import sys
from collections import Counter

import numpy as np
from support.builds import load_native

WRONG = [None, "", -1, 0, 1, 2, 3, 64, 65, 16384, 2**31 - 1, -(2**31), 2**64, np.nan, np.inf, []]
chance = random.Random(0)


def sometimes_wrong(value, rate=0.04):
    return chance.choice(WRONG) if chance.random() < rate else value


def array(*shape, rate):
    """Of that shape, or at times of another shape, type, layout or range."""
    good = np.random.default_rng(chance.randrange(99)).normal(0, 1, shape).astype(np.float32)
    if chance.random() > rate:
        return good
    huge = np.broadcast_to(np.float32(1), (2**20, 2**20, 3))
    others = [good[..., 1:], good[:0], good[None], good.T, good[::-1], good * 1e37, good * np.nan]
    return chance.choice([*others, good.astype(str), good.astype(np.int8), huge, None, "text"])


def tensors(layers, width, ffn, grades):
    shapes = {"decoder.norm.": (width,), **{f"step_heads.{t}.": (grades, width) for t in range(3)}}
    for prefix in (f"decoder.layers.{layer}." for layer in range(layers)):
        shapes |= {f"{prefix}linear1.": (ffn, width), f"{prefix}linear2.": (width, ffn)}
        shapes |= {f"{prefix}norm{n}.": (width,) for n in "123"}
        for attention in (f"{prefix}self_attn.", f"{prefix}multihead_attn."):
            shapes[f"{attention}in_proj_"] = 3 * width, width
            shapes[f"{attention}out_proj."] = width, width
    found = {f"{name}weight": array(*shape, rate=0.005) for name, shape in shapes.items()}
    found |= {f"{name}bias": array(shape[0], rate=0.005) for name, shape in shapes.items()}
    return found | {"node_embedding.weight": array(7, width, rate=0.05)}


def decode(native):
    layers, heads, ffn = chance.randint(1, 3), chance.randint(1, 4), chance.randint(1, 70)
    width = heads * chance.randint(1, 20)
    settings = dict(layers=layers, width=width, heads=heads, ffn=ffn, alpha=0.3, temperature=1.0)
    settings["middles"] = [sometimes_wrong(middle) for middle in (3, 2, 4, 1)]
    weights = native.Weights(
        tensors(layers, width, ffn, 5), **{k: sometimes_wrong(v) for k, v in settings.items()}
    )
    isa = sometimes_wrong(chance.choice(native.instruction_sets()))
    bf16, int8 = chance.random() < 0.5, chance.random() < 0.3
    decoder = native.CpuDecoder(sometimes_wrong(weights), isa=isa, bf16=bf16, int8=int8)
    memory = array(chance.randint(1, 9), chance.randint(1, 70), width, rate=0.4)
    records = decoder.decode(memory, greedy=chance.random() < 0.5, threads=sometimes_wrong(2, 0.3))
    assert set(records[:, 0]) <= set(range(-1, 5))


def block(kind, **fields):
    """The encoder knows a block by the name of its class."""
    return type(kind, (), {name: sometimes_wrong(value, 0.004) for name, value in fields.items()})()


def encode(native):
    isa, heads = chance.choice(native.instruction_sets()), chance.randint(1, 3)
    width, hidden, size = (
        heads * chance.randint(1, 24),
        chance.randint(1, 140),
        chance.randint(1, 20),
    )

    def floats(*shape):
        return array(*shape, rate=0.003)

    def linear(outputs, inputs):
        layout = {
            "precision": chance.choice(["fp32", "bf16", "int8"]),
            "slice": chance.choice([0, 64]),
        }
        words = native.pack(floats(outputs, inputs), isa=isa, **layout)
        evened = layout["precision"] == "int8"
        extras = {name: floats(inputs) if evened else None for name in ("gain", "shift")}
        extras |= {"bias": floats(outputs), "moments": None}
        return block("Linear", words=words, outputs=outputs, inputs=inputs, **layout, **extras)

    def norm():
        return block("LayerNorm", weight=floats(width), bias=floats(width), epsilon=1e-5)

    def convolution(channels):
        kernel = chance.randint(1, 3)
        steps = {"stride": chance.randint(1, 2), "padding": chance.randrange(kernel)}
        return block(
            "Convolution", linear=linear(width, kernel**2 * channels), kernel=kernel, **steps
        )

    def attention(kind, **layers):
        return block(kind, norm=norm(), proj=linear(width, width), heads=heads, **layers)

    def reduced_attention():
        layers = {"q": linear(width, width), "kv": linear(2 * width, width), "sr_norm": norm()}
        return attention(
            "ReducedAttention", sr=convolution(width), pool=chance.choice([0, 4]), **layers
        )

    def feed_forward():
        dwconv = chance.choice([None, floats(10, hidden)])
        layers = {"fc1": linear(hidden, width), "fc2": linear(width, hidden), "dwconv": dwconv}
        return block("FeedForward", norm=norm(), relu=chance.random() < 0.5, gelu=True, **layers)

    makers = [
        norm,
        reduced_attention,
        feed_forward,
        lambda: convolution(width),
        lambda: attention("Attention", qkv=linear(3 * width, width)),
        lambda: block("Projection", linear=linear(width, width)),
        lambda: block("PositionEmbedding", table=floats(size**2 + 5, width)),
        lambda: block("DropPrefix"),
    ]
    blocks = [convolution(3), *(make() for make in chance.choices(makers, k=2))]
    scale = {"mean": [128] * 3, "deviation": [sometimes_wrong(64)] * 3}
    encoder = native.CpuEncoder(
        blocks, size=sometimes_wrong(size), isa=isa, bf16=chance.random() < 0.5, **scale
    )
    pixels = np.full((chance.randint(0, 3), size, size, 3), 200, np.uint8)
    memory = encoder.encode(sometimes_wrong(pixels), threads=sometimes_wrong(2, 0.3))
    assert memory.shape == (len(pixels), *encoder.shape)


if __name__ == "__main__":
    module = load_native(sys.argv[1])
    for one_round in (decode, encode):
        outcomes = Counter()
        for _ in range(int(sys.argv[2])):
            try:
                one_round(module)
                outcomes["ran"] += 1
            except (TypeError, ValueError, AttributeError):
                outcomes["refused"] += 1
        print(outcomes["ran"], outcomes["refused"])
