import os
import select
import socket

import safetensors.torch
import timm
from support.commands import python


def test_cached_weights_are_used_without_asking_the_hub(tmp_path):
    name, commit = "test_resnet.r160_in1k", "0" * 40
    cached = tmp_path / f"models--timm--{name}"
    (cached / "snapshots" / commit).mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    weights = timm.create_model(name).state_dict()
    weights["bn1.bias"].fill_(0.25)
    safetensors.torch.save_file(weights, cached / "snapshots" / commit / "model.safetensors")
    code = f"""
from ordfast.train.recipe import make_recipe
model = make_recipe(dict(backbone="{name}", image_size=32)).new_model(["a", "b"], pretrained=True)
print(model.encoder.backbone.bn1.bias.mean().item())"""
    with socket.create_server(("127.0.0.1", 0)) as hub:
        settings = dict(HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="0", HF_HUB_ETAG_TIMEOUT="1")
        settings["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"
        assert python(code, env=os.environ | settings).stdout == "0.25\n"
        assert not select.select([hub], [], [], 0)[0], "something connected"
