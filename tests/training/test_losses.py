"""Each loss against its equation, worked out with plain floats."""

import itertools
from math import exp, log
from statistics import mean

import numpy as np
import pytest
import torch
from ordfast.train.learning.cig import Cig, ReferenceSampler, losses
from ordfast.train.recipe import make_recipe
from skimage.metrics import structural_similarity
from support.tasks import TINY, disc, loss_of

from ordfast.nn.baselines import HEADS, PoeHead

LOGITS, GRADES = [[0.3, -1.2, 2.0, 0.1], [1.5, 0.2, -0.7, -2.0], [0.0, 0.9, 0.4, 1.1]], [2, 0, 3]


def head_loss(name):
    """With an identity for its output layer, a head's logits are its one token."""
    head = HEADS[name](4, 4)
    head.output.weight.data, head.output.bias.data = (
        torch.eye(head.outputs, 4),
        torch.zeros(head.outputs),
    )
    return head.loss(torch.tensor(LOGITS)[:, None], torch.tensor(GRADES)).item()


def softmax(values):
    return [exp(value) / sum(map(exp, values)) for value in values]


def test_softmax():
    want = mean(-log(softmax(row)[grade]) for row, grade in zip(LOGITS, GRADES, strict=True))
    assert head_loss("softmax") == pytest.approx(want)


def test_sord():
    want = mean(
        -np.dot(softmax([-((k - grade) ** 2) for k in range(4)]), np.log(softmax(row)))
        for row, grade in zip(LOGITS, GRADES, strict=True)
    )
    assert head_loss("sord") == pytest.approx(want)


def test_corn():
    passed = [0.3, -1.2, 0.0, 0.9, 0.4]  # The ranks that each image is above.
    stopped = [2.0, 1.5]
    terms = [log(1 + exp(-z)) for z in passed] + [log(1 + exp(z)) for z in stopped]
    assert head_loss("corn") == pytest.approx(mean(terms))


def test_poe():
    torch.manual_seed(0)
    head, memory, grades = PoeHead(6, 4).double(), torch.randn(4, 1, 6).double(), [0, 1, 3, 1]
    head.ORDINAL_WEIGHT, head.PRIOR_WEIGHT = 0.5, 0.25  # Large enough to show.
    centres, spreads = head.to_mean(memory[:, 0]), (head.to_log_variance(memory[:, 0]) / 2).exp()
    normal, kl = torch.distributions.Normal, torch.distributions.kl_divergence
    clouds = list(map(normal, centres, spreads))

    def distance(a, b):
        return (kl(clouds[a], clouds[b]) + kl(clouds[b], clouds[a])).sum().item()

    ordinal = mean(
        max(0, distance(a, near) + 5 - distance(a, far))
        for a, near, far in itertools.permutations(range(4), 3)
        if abs(grades[a] - grades[near]) < abs(grades[a] - grades[far])
    )
    prior = mean(kl(cloud, normal(0.0, 1.0)).sum().item() for cloud in clouds)
    torch.manual_seed(1)
    samples = head.output(centres + spreads * torch.randn(50, 4, 6, dtype=torch.float64)).tolist()
    entropy = mean(-log(softmax(draw[i])[grades[i]]) for draw in samples for i in range(4))
    torch.manual_seed(1)
    got = head.loss(memory, torch.tensor(grades)).item()
    assert got == pytest.approx(entropy + 0.5 * ordinal + 0.25 * prior)


def test_cigs_generation_losses():
    main, reference, fused = (np.asarray(disc(grade, 0)) / 255 for grade in (0, 3, 1))
    options = dict(channel_axis=2, data_range=1, gaussian_weights=True, use_sample_covariance=False)
    alike = [
        (1 + structural_similarity(image, fused, **options)) / 2 for image in (main, reference)
    ]
    images = (torch.tensor(image).permute(2, 0, 1)[None] for image in (main, reference, fused))
    want = -(log(alike[0]) + log(1 - alike[1])) / 2
    *real, drawn = images
    ours = [losses.similarity(image, drawn) for image in real]
    assert losses.structural_loss(*ours, "paper").item() == pytest.approx(want, rel=1e-4)
    want = log(1 + np.exp(2 * (alike[1] - alike[0])))
    assert losses.structural_loss(*ours, "code").item() == pytest.approx(want, rel=1e-4)
    a, b = torch.tensor([[1.0, 3.0]]), torch.tensor([[2.0, -1.0]])
    assert losses.categorical_loss(a, b).item() == pytest.approx(8.5 / (5 + 2.5), rel=1e-5)
    assert losses.reconstruction_loss(a, b).item() == 8.5


@pytest.mark.parametrize(("settings", "best"), [({}, "copy"), ({"preset": "cig-vgg"}, "noise")])
def test_by_default_noise_cannot_beat_a_copy_where_images_are_alike(settings, best):
    noise = torch.rand(3, 8, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    main, reference = 0.5 + 0.03 * noise[:2]
    kind, found = make_recipe({"cig": True} | settings).cig_structure_loss, {}
    for name, drawn in {"copy": main, "noise": noise[2]}.items():
        alike = (losses.similarity(real, drawn) for real in (main, reference))
        found[name] = losses.structural_loss(*alike, kind)
    assert min(found, key=found.get) == best


def cig_step(**settings):
    torch.manual_seed(0)
    recipe = make_recipe(TINY | settings)
    model = recipe.new_model("0123", False)
    cig, grades = Cig(model, recipe), torch.tensor([0, 2, 1, 3])
    main, reference = torch.tensor(np.stack([disc(g, 0) for g in grades.tolist()])).float().chunk(2)
    pairs = main, grades[:2, None], reference, grades[2:, None]
    terms, fused = cig(model.eval(), loss_of(model), *pairs)
    own = model.loss(main, grades[:2]) + 0.2 * model.loss(fused, grades[2:])
    return model, cig, terms, own


@pytest.mark.parametrize("head", ["softmax", "ord2seq"])
def test_cigs_two_objectives(head):
    _, _, terms, own = cig_step(head=head)
    generation = 5 * terms["structural"] + 2 * terms["categorical"] + terms["reconstruction"]
    assert terms["generation"].item() == pytest.approx(generation.item())  # Eq. 5
    assert terms["classification"].item() == pytest.approx(own.item())  # Eq. 7


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
@pytest.mark.parametrize(
    ("routing", "reached"),
    [
        (
            "separate",
            ["encoder head", "extractors generator", "extractors generator", "extractors"],
        ),
        (
            "shared",
            [
                "encoder head extractors generator",
                "encoder extractors generator",
                "encoder head extractors generator",
                "encoder extractors",
            ],
        ),
    ],
)
def test_which_parameters_each_cig_loss_reaches(backbone, routing, reached):
    model, cig, terms, _ = cig_step(backbone=backbone, cig_gradients=routing)
    assert type(cig.generator).__name__.startswith(
        "UNet" if "resnet" in backbone else "Transformer"
    )
    extractors = torch.nn.ModuleList([cig.structural_extractor, cig.categorical_extractor])
    parts = dict(
        encoder=model.encoder, head=model.head, extractors=extractors, generator=cig.generator
    )

    def reaches(term, part):
        found = torch.autograd.grad(
            term, list(part.parameters()), retain_graph=True, allow_unused=True
        )
        return any(gradient is not None and gradient.any() for gradient in found)

    names = ("classification", "structural", "categorical", "reconstruction")
    assert [" ".join(k for k in parts if reaches(terms[n], parts[k])) for n in names] == reached


@pytest.mark.parametrize(("inverse_ratio", "rare_share"), [(True, 0.9), (False, 0.5)])
def test_the_sampler_draws_training_images_of_neighbouring_grades(inverse_ratio, rare_share):
    grades = np.repeat([0, 1, 3, 2], [90, 30, 10, 5])  # Grade 2 has no training image.
    sampler, rng = ReferenceSampler(grades, np.arange(130), inverse_ratio), np.random.default_rng(0)
    from_end, from_middle = (grades[sampler.draw(np.full(2000, i), rng)] for i in (0, 100))
    assert (set(from_end), set(from_middle)) == ({1}, {0, 3})
    assert np.mean(from_middle == 3) == pytest.approx(rare_share, abs=0.03)
