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


def small_model(grades=("0", "1", "2", "3", "4")):
    import torch

    from ordfast.nn import OrdinalModel
    from ordfast.spec import DecoderSpec, Preprocessing

    torch.manual_seed(0)
    model = OrdinalModel(
        grades,
        "test_resnet",
        preprocessing=Preprocessing(size=48),
        decoder=DecoderSpec(2, 32, 4, 48),
        encoder_layers=1,
    )
    pixels = torch.from_numpy(np.stack([picture(seed, (48, 48)) for seed in range(64)]))
    with torch.no_grad():
        for _ in range(30):  # Gives the batch norms their statistics.
            model.encoder(pixels)
        model.eval()
        spread_decisions(model.head, model.encoder(pixels), gain=1.0)
    model.head.temperature = 1.3
    return model


def write_small_model(folder):
    import ordfast.train

    return ordfast.train.export(small_model(), folder)
