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


def one_round(native):
    layers, heads, ffn = chance.randint(1, 3), chance.randint(1, 4), chance.randint(1, 70)
    width = heads * chance.randint(1, 20)
    settings = dict(layers=layers, width=width, heads=heads, ffn=ffn, alpha=0.3, temperature=1.0)
    settings["middles"] = [sometimes_wrong(middle) for middle in (3, 2, 4, 1)]
    weights = native.Weights(
        tensors(layers, width, ffn, 5), **{k: sometimes_wrong(v) for k, v in settings.items()}
    )
    isa = sometimes_wrong(chance.choice(native.instruction_sets()))
    decoder = native.CpuDecoder(sometimes_wrong(weights), isa=isa, bf16=chance.random() < 0.5)
    memory = array(chance.randint(1, 9), chance.randint(1, 70), width, rate=0.4)
    records = decoder.decode(memory, greedy=chance.random() < 0.5, threads=sometimes_wrong(2, 0.3))
    assert set(records[:, 0]) <= set(range(-1, 5))


if __name__ == "__main__":
    module, outcomes = load_native(sys.argv[1]), Counter()
    for _ in range(int(sys.argv[2])):
        try:
            one_round(module)
            outcomes["decoded"] += 1
        except (TypeError, ValueError):
            outcomes["refused"] += 1
    print(outcomes["decoded"], outcomes["refused"])
