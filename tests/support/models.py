"""Models with random weights, adjusted so that their decisions go both ways."""

import numpy as np

from .pictures import picture


def spread_decisions(head, memory, gain=2.0):
    """Centre and scale each step's logits over `memory`, so that many grades are reached."""
    import torch

    with torch.no_grad():
        logits = head.all_nodes(memory).logits
        for row, node in enumerate(head.tree.nodes[index] for index in head.tree.splits):
            grades, step_head = slice(node.first, node.end), head.step_heads[node.depth]
            scale = gain / logits[:, row, grades].std(0)
            step_head.bias[grades] = (
                step_head.bias[grades] - logits[:, row, grades].mean(0)
            ) * scale
            step_head.weight[grades] *= scale[:, None]


def small_model(grades="01234", head="ord2seq", backbone="test_resnet", stage=None, size=48):
    import torch

    from ordfast.model.spec import DecoderSpec, Preprocessing
    from ordfast.nn import OrdinalModel

    torch.manual_seed(0)
    model = OrdinalModel(
        grades,
        backbone,
        head=head,
        stage=stage,
        preprocessing=Preprocessing(size=size),
        decoder=DecoderSpec(2, 32, 4, 48),
        encoder_layers=1,
    )
    sides = model.preprocessing.sides[::-1]
    pixels = torch.from_numpy(np.stack([picture(seed, sides) for seed in range(64)]))
    with torch.no_grad():
        for _ in range(30):  # Gives the batch norms their statistics.
            model.encoder(pixels)
        model.eval()
        if head == "ord2seq":
            spread_decisions(model.head, model.encoder(pixels), gain=1.0)
        else:
            logits, output = model(pixels).logits, model.head.output
            output.bias[:] = (output.bias - logits.mean(0)) / logits.std(0) + (head == "corn")
            output.weight /= logits.std(0)[:, None]
    model.head.temperature = 1.3
    return model


def write_small_model(folder, **options):
    import ordfast.train

    return ordfast.train.export(small_model(**options), folder)


def write_siblings(folder, **options):
    """Two models with one encoder, and other scales."""
    import ordfast.train

    first, second = (small_model(grades, **options) for grades in ("01234", "abc"))
    second.encoder = first.encoder
    return [ordfast.train.export(first, folder / "a"), ordfast.train.export(second, folder / "b")]


def memorise(model, grades, steps):
    """Teach the model a grade for each of the first 32 pictures, so that none is near a tie."""
    import torch

    size = model.preprocessing.size
    pixels = torch.from_numpy(np.stack([picture(seed, (size, size)) for seed in range(32)]))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
    for _ in range(steps):
        optimiser.zero_grad()
        model.loss(pixels, torch.arange(32) % grades).backward()
        optimiser.step()


def write_preset(folder, preset, grades=8, steps=0, **settings):
    """A preset at its real size, with random weights or after `steps` of `memorise`."""
    import ordfast.train
    import torch
    from ordfast.train.recipe import make_recipe

    torch.manual_seed(0)
    model = make_recipe({"preset": preset, **settings}).new_model(
        [str(n) for n in range(grades)], False
    )
    size = model.preprocessing.size
    pixels = torch.from_numpy(np.stack([picture(seed, (size, size)) for seed in range(8)]))
    with torch.no_grad():
        # Biases start at 0 and norms at 1, which a graph compiler would drop as doing nothing.
        for vector in (p for p in model.parameters() if p.dim() == 1):
            vector += 0.02 * torch.randn_like(vector)
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        model.encoder(pixels)  # Gives the batch norms their statistics.
    memorise(model.eval(), grades, steps)
    return ordfast.train.export(model, folder)
