"""The cases that every native decoder must pass, against PyTorch in float64."""

import functools
from dataclasses import dataclass

import numpy as np
import torch

from ordfast import _native
from ordfast.engine.heads.records import native_weights, read_records
from ordfast.model.spec import DecoderSpec
from ordfast.model.tree import Tree
from ordfast.nn import MaskedDecisionDecoder

from .models import spread_decisions

# The most that a probability may differ, for the decoder alone.
TOLERANCES = {"fp32": 1e-4, "int16": 0.002, "fp16": 0.005, "bf16": 0.04}

CHAIN = [0, [1, [2, [3, [4, [5, [6, [7, 8]]]]]]]]


@dataclass(frozen=True)
class Case:
    name: str
    grades: int
    size: DecoderSpec
    batch: int
    tokens: int
    tree: str | None = None
    shift: float = 0.0  # Added to every logit.

    def __str__(self):
        return self.name


TREES = {"chain": CHAIN, "retinopathy": [[0, 1], [[2, 3], 4]]}
CASES = [
    Case("2-grades-1-token", 2, DecoderSpec(1, 16, 2, 24), 7, 1),
    Case("3-grades-odd-sizes", 3, DecoderSpec(2, 21, 3, 67), 19, 7),
    Case("5-grades", 5, DecoderSpec(3, 64, 8, 96), 33, 49),
    Case("8-grades", 8, DecoderSpec(2, 80, 5, 530), 23, 17),
    Case("11-grades", 11, DecoderSpec(2, 36, 1, 40), 29, 65),
    Case("101-grades", 101, DecoderSpec(2, 24, 2, 32), 22, 5),
    Case("256-grades", 256, DecoderSpec(2, 16, 1, 16), 9, 2),
    Case("uneven-tree", 5, DecoderSpec(2, 32, 4, 48), 211, 3, "retinopathy"),
    Case("deepest-tree", 9, DecoderSpec(2, 24, 3, 24), 31, 4, "chain"),
    Case("wider-than-a-stage", 4, DecoderSpec(2, 540, 6, 20), 5, 3),
    Case("sigmoids-round-to-1", 8, DecoderSpec(2, 32, 4, 48), 24, 6, shift=120),
    Case("sigmoids-round-to-0", 8, DecoderSpec(2, 32, 4, 48), 24, 6, shift=-120),
]
PAPER = Case("the-papers-size", 8, DecoderSpec(6, 512, 8, 2048), 9, 49)


class Reference:
    def __init__(self, case):
        torch.manual_seed(1)
        self.case, self.tree = case, Tree.of(case.grades, TREES.get(case.tree))
        head = MaskedDecisionDecoder(self.tree, case.size, temperature=1.3).eval()
        with torch.no_grad():
            for parameter in head.parameters():  # No bias is zero, and no gain is one.
                if parameter.dim() == 1:
                    parameter += 0.2 * torch.randn_like(parameter)
            shape = (max(case.batch, 64), case.tokens, case.size.width)
            memory = torch.randn(shape) + torch.randn(shape[0], 1, shape[2])
            spread_decisions(head, memory)
            for step_head in head.step_heads:
                step_head.bias += case.shift
            self.tensors = {name: value.numpy().copy() for name, value in head.state_dict().items()}
            self.memory = memory[: case.batch].numpy()
            self.head, memory = head.double(), memory[: case.batch].double()
            self.decoded, self.greedy_grade = head.all_nodes(memory), head.greedy(memory)

    def weights(self, native=_native):
        return native_weights(self.tensors, self.tree, self.case.size, 1.3, native)

    def check(self, records, greedy, precision):
        """Returns the largest difference in a probability."""
        got, want, tolerance = (
            read_records(records, self.tree, greedy),
            self.decoded,
            TOLERANCES[precision],
        )
        images = np.arange(len(got))
        assert (got.walk >= 0).all()
        errors = [np.abs(got.confidence - want.probabilities.numpy()[images, got.walk])]
        if greedy:
            assert np.isnan(records[:, 2 : 2 + self.tree.grades]).all()
        else:
            errors.append(np.abs(got.probabilities - want.probabilities.numpy()))
        steps, wanted = torch.tensor(got.logits).sigmoid().numpy(), want.logits.sigmoid().numpy()
        inside = (self.head.left | self.head.right)[self.head.splits].numpy()
        mask = np.where(inside, 1, 0.3)
        for image, grade in enumerate(got.walk):
            path = [
                self.tree.splits.index(n) for n in self.tree.path(grade) if n in self.tree.splits
            ]
            assert got.path[image].tolist() == path + [-1] * (self.tree.depth - len(path))
            errors.append(mask[path] * np.abs(steps[image, : len(path)] - wanted[image, path]))
            if grade != want.grade[image]:
                assert self._distance_from_a_tie(image, grade, path) <= tolerance
        worst = np.max([error.max() for error in errors])
        assert worst <= tolerance
        return worst

    def _distance_from_a_tie(self, image, grade, path):
        """At the node where the two walks part."""
        nodes = [self.tree.nodes[self.tree.splits[split]] for split in path]
        wanted = self.decoded.grade[image]
        step = next(i for i, n in enumerate(nodes) if (grade < n.middle) != (wanted < n.middle))
        node, logits = nodes[step], self.decoded.logits[image, path[step]]
        if self.case.shift > 0:  # Every margin is 0, but what the sigmoids lack of 1 still differs.
            sides = (
                (-logits[node.first : node.middle]).sigmoid(),
                (-logits[node.middle : node.end]).sigmoid(),
            )
            return abs(sides[0].mean() / (sides[0].mean() + sides[1].mean()) - 0.5)
        return abs((self.decoded.margins[image, path[step]] / 1.3).sigmoid() - 0.5)


reference = functools.cache(Reference)
