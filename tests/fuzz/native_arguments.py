"""python native_arguments.py BUILD_FOLDER ROUNDS: wrong arguments for the module that is there."""

import random
import sys
from collections import Counter

import numpy as np
from support.builds import load_native

WRONG = [None, "", -1, 0, 1, 2, 3, 64, 65, 16384, 2**31 - 1, -(2**31), 2**64, np.nan, np.inf, []]
PRECISIONS = ["fp32", "bf16", "int16", "int8"]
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
    settings = dict(layers=layers, width=width, heads=heads, ffn=ffn, temperature=1.0)
    settings["middles"] = [sometimes_wrong(middle) for middle in (3, 2, 4, 1)]
    weights = native.Weights(
        tensors(layers, width, ffn, 5), **{k: sometimes_wrong(v) for k, v in settings.items()}
    )
    isa = sometimes_wrong(chance.choice(native.instruction_sets()))
    precision, int8 = sometimes_wrong(chance.choice(PRECISIONS[:3])), chance.random() < 0.3
    decoder = native.CpuDecoder(sometimes_wrong(weights), isa=isa, precision=precision, int8=int8)
    memory = array(chance.randint(1, 9), chance.randint(1, 70), width, rate=0.4)
    records = decoder.decode(memory, greedy=chance.random() < 0.5, threads=sometimes_wrong(2, 0.3))
    assert set(records[:, 0]) <= set(range(-1, 5))


def block(kind, **fields):
    """The encoder knows a block by the name of its class."""
    return type(kind, (), {name: sometimes_wrong(value, 0.004) for name, value in fields.items()})()


def encode(native):
    isa, heads = chance.choice(native.instruction_sets()), chance.randint(1, 3)
    width, hidden = heads * chance.randint(1, 24), chance.randint(1, 140)
    size = chance.randint(1, 20), chance.randint(1, 20)

    def floats(*shape):
        return array(*shape, rate=0.003)

    def linear(outputs, inputs, places=1, precisions=PRECISIONS):
        layout = {"precision": chance.choice(precisions), "slice": chance.choice([0, 64])}
        weight = floats(outputs, min(places, 9), inputs)
        if places == 36:
            weight = native.winograd_weights(weight)
        words = native.pack(weight, isa=isa, **layout)
        evened = layout["precision"] == "int8"
        extras = {name: floats(inputs) if evened else None for name in ("gain", "shift")}
        extras |= {"bias": floats(outputs), "moments": None, "places": places}
        return block("Linear", words=words, outputs=outputs, inputs=inputs, **layout, **extras)

    def norm():
        return block("LayerNorm", weight=floats(width), bias=floats(width), epsilon=1e-5)

    def window():
        kernel = chance.randint(1, 3)
        return kernel, {"stride": chance.randint(1, 2), "padding": chance.randrange(kernel)}

    def stem():
        (kernel, steps), precision = window(), chance.choice(["fp32", "int16"])
        inputs = kernel * (3 * kernel + (precision == "int16" and kernel % 2))
        layer = linear(width, inputs, precisions=[precision])
        after = {"relu": chance.random() < 0.5, "pools": chance.random() < 0.3}
        mean = [sometimes_wrong(128.5, 0.01)] * 3
        return block("Stem", linear=layer, kernel=kernel, mean=mean, **steps, **after)

    def patches():
        kernel, steps = window()
        return block("Patches", linear=linear(width, kernel**2 * width), kernel=kernel, **steps)

    def convolution(stride=1):
        layer = linear(width, width, chance.choice([1, 9, 36] if stride == 1 else [1, 9]))
        return block("Convolution", linear=layer, stride=stride, relu=chance.random() < 0.5)

    def residual():
        stride, averages = chance.choice([(1, False), (2, False), (2, True)])
        shortcut = convolution(1 if averages else 2) if stride == 2 else None
        body = [convolution(stride), *(convolution() for _ in range(chance.randint(1, 2)))]
        return block("Residual", body=body, shortcut=shortcut, averages=averages)

    def attention(kind, **layers):
        return block(kind, norm=norm(), proj=linear(width, width), heads=heads, **layers)

    def reduced_attention():
        layers = {"q": linear(width, width), "kv": linear(2 * width, width), "sr_norm": norm()}
        return attention("ReducedAttention", sr=patches(), pool=chance.choice([0, 4]), **layers)

    def feed_forward():
        dwconv = chance.choice([None, floats(10, hidden)])
        layers = {"fc1": linear(hidden, width), "fc2": linear(width, hidden), "dwconv": dwconv}
        layers["mixer"] = chance.choice([None, floats(50, width)])
        return block("FeedForward", norm=norm(), relu=chance.random() < 0.5, gelu=True, **layers)

    makers = [
        norm,
        reduced_attention,
        feed_forward,
        patches,
        residual,
        lambda: convolution(chance.choice([1, 1, 2, 3])),
        lambda: block("MaxPool", side=chance.choice([2, 3])),
        lambda: attention("Attention", qkv=linear(3 * width, width)),
        lambda: block("Projection", linear=linear(width, width)),
        lambda: block("PositionEmbedding", table=floats(size[0] * size[1] + 5, width)),
        lambda: block("DropPrefix"),
    ]
    blocks = [stem(), *(make() for make in chance.choices(makers, k=2))]
    if chance.random() < 0.03:
        blocks = chance.choice([[], blocks[1:], blocks * 2])
    own = chance.choice(PRECISIONS[:3])
    encoder = native.CpuEncoder(
        blocks, size=[sometimes_wrong(side, 0.02) for side in size], isa=isa, attention=own
    )
    pixels = np.full((chance.randint(0, 3), *size, 3), 200, np.uint8)
    memory = encoder.encode(sometimes_wrong(pixels), threads=sometimes_wrong(2, 0.3))
    assert memory.shape == (len(pixels), *encoder.shape)


def samples(*kinds):
    """Of any size, in any layout."""
    shape = np.array(
        [chance.randint(1, 70), chance.randint(1, 600), chance.choice([1, 2, 3, 4, 4, 5])]
    )
    order = chance.sample(range(3), 3) if chance.random() < 0.4 else [0, 1, 2]
    values = np.random.default_rng(chance.randrange(99)).integers(0, 2**16, shape[order])
    steps = tuple(slice(None, None, chance.choice([1, 1, 1, -1, 2])) for _ in range(3))
    return values.astype(chance.choice(kinds)).transpose(np.argsort(order))[steps]


def resize(native):
    given = samples("u1", "u1", "u2")
    height, width = given.shape[:2]

    def table():
        entries = 256**given.itemsize * chance.choice([1, 1, 1, 1, 3]) - (chance.random() < 0.05)
        return np.zeros(entries, np.uint8) if chance.random() < 0.7 else None

    def span(length):
        ends = (
            sorted(chance.uniform(0, length) for _ in "ab")
            if chance.random() < 0.5
            else (0, length)
        )
        return [sometimes_wrong(end, 0.02) for end in ends]

    (left, right), (top, bottom), margin = span(width), span(height), chance.choice([0, 0, 3])
    out = np.empty((chance.randint(1, 40), chance.randint(1, 40), 3), np.uint8)
    size = [sometimes_wrong(side + 2 * margin, 0.02) for side in out.shape[1::-1]]
    tables = table(), table()
    assert native.develop(given, *tables).shape[:2] == (height, width)
    native.resize(given, (left, top, right, bottom), size, sometimes_wrong(margin), out, *tables)


def survey(native):
    given = samples("u2", "i2", "f4", "f8")
    given = np.ascontiguousarray(given) if chance.random() < 0.8 else given
    given = given[: chance.choice([0, 1, 2, 70, 70, 70]), :, : chance.choice([0, 5, 5, 5, 5])]
    assert len(native.survey(given, [sometimes_wrong(end) for end in (5, 30000, 7, 9)])) == 4


def unfilter(native):
    rows, length = chance.randint(0, 9), chance.randint(0, 70)
    lines = bytes(chance.choices(range(5), k=rows * (length + 1) + (chance.random() < 0.2)))
    above, out = np.zeros(length, np.uint8), np.empty((rows, length), np.uint8)
    native.unfilter(lines, sometimes_wrong(chance.randint(1, 8), 0.2), above, out)


if __name__ == "__main__":
    module = load_native(sys.argv[1])
    for one_round in (decode, encode, resize, survey, unfilter):
        outcomes = Counter()
        for _ in range(int(sys.argv[2])):
            try:
                one_round(module)
                outcomes["ran"] += 1
            except (TypeError, ValueError, AttributeError):
                outcomes["refused"] += 1
        print(outcomes["ran"], outcomes["refused"])
