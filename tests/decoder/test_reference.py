"""The PyTorch modules, against the paper's equations written out plainly."""

import math

import pytest
import torch
from support.decoder_cases import CASES, reference

import ordfast
from ordfast.model.spec import DecoderSpec
from ordfast.model.tree import Tree
from ordfast.nn import MaskedDecisionDecoder, Ord2SeqHead
from ordfast.nn.decision import goes_left, masked_loss


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


@pytest.mark.parametrize("alpha", [0.0, 0.3, 1.0])
def test_loss_is_equations_6_7_and_10(alpha):
    torch.manual_seed(0)
    head = (
        MaskedDecisionDecoder(Tree.balanced(5), DecoderSpec(1, 8, 2, 8), alpha=alpha)
        .double()
        .eval()
    )
    memory = torch.randn(2, 3, 8).double()
    # The groups that hold grades 1 and 3, before each step and after the last.
    groups = [[range(5), {0, 1, 2}, {0, 1}, {1}], [range(5), {3, 4}, {3}, {3}]]
    logits = head.path_logits(memory, torch.tensor([[0, 1, 3], [0, 2, 5]])).tolist()
    expected = 0
    for image in range(2):
        for step in range(3):
            for grade in range(5):
                p = sigmoid(logits[image][step][grade]) * (
                    1 if grade in groups[image][step] else alpha
                )
                expected -= math.log(p if grade in groups[image][step + 1] else 1 - p) / 5 / 2
    assert head.loss(memory, torch.tensor([1, 3])).item() == pytest.approx(expected, abs=1e-9)


def test_loss_and_gradient_stay_finite_for_huge_half_precision_logits():
    logits = torch.tensor([[[6e4, -6e4, 6e4, -6e4]]], dtype=torch.float16, requires_grad=True)
    inside, target = torch.tensor([[[1, 1, 0, 0]], [[0, 1, 0, 0]]]).bool()[:, None]
    loss = masked_loss(logits, inside, target, 0.3)
    loss.backward()
    assert loss.item() == pytest.approx((12e4 - math.log(0.7)) / 4)
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize(
    ("logits", "left"),
    [
        ([0.7] * 5, True),
        ([-3.3] * 5, True),
        ([900, 900, 900, 901, 901], False),
        ([901, 901, 901, 900, 900], True),
        ([-901, -901, -901, -900, -900], False),
        ([5, -5, -5, 0, 0], False),  # The means decide, not the sums or the largest.
    ],
)
def test_decision(logits, left):
    side = torch.tensor([True, True, True, False, False])
    assert goes_left(torch.tensor(logits).float(), side, ~side).item() is left


@pytest.mark.parametrize("case", CASES, ids=str)
def test_one_pass_over_all_nodes_is_the_papers_walk(case):
    want = reference(case)
    assert want.decoded.grade.tolist() == want.greedy_grade.tolist()
    assert torch.allclose(want.decoded.probabilities.sum(1), torch.ones(1).double())
    reached = len(set(want.greedy_grade.tolist()))
    assert reached >= min(0.6 * case.grades, 0.5 * case.batch, 5 if case.tree else 99)


@pytest.mark.parametrize("shape", [(6,), (3, 6), (6, 2, 2)])
def test_head_learns_in_ones_own_loop(shape):
    torch.manual_seed(0)
    head = Ord2SeqHead(6, ["low", "middle", "high"], width=16, ffn=16, heads=2, dropout=0)
    targets = torch.arange(30) % 3
    features = torch.randn(3, *shape)[targets]
    optimiser = torch.optim.Adam(head.parameters(), 1e-2)
    for _ in range(60):
        optimiser.zero_grad()
        head.loss(features, targets).backward()
        optimiser.step()
    assert head.eval().predict(features).tolist() == targets.tolist()
    for wrong in (targets + 1, targets - 1, targets + 0.5):
        with pytest.raises(ordfast.InputError, match="from 0 to 2"):
            head.loss(features, wrong)
