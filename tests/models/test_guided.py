"""A frozen ViT's tokens: their cache, `street-large`'s backbone, and `street`'s imitation."""

import numpy as np
import pytest
import timm
import torch
from support import models

from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.augment import RandomWindow, take_window
from mmgvps.engine.tokens import LoadTokens
from mmgvps.errors import InputError
from mmgvps.io.classes import load_classes
from mmgvps.models.layers.frozen_vit import FrozenViT
from mmgvps.models.losses.imitation import ImitationLoss
from mmgvps.registry import MODELS
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.tokens import Tokens

pytestmark = pytest.mark.usefixtures("scope", "random_vit")
NAME = "vit_small_patch14_dinov2.lvd142m"


def still(size=(64, 128)):
    clip = models.clip(0, size=size) | {"label_space": load_classes("cityscapes")}
    del clip["depth"]
    return clip


def test_its_layers_are_timms():
    images, plain = torch.randn(1, 3, 64, 96), timm.create_model(NAME, dynamic_img_size=True)
    small = torch.nn.functional.interpolate(images, (56, 84), mode="bilinear")
    layers = plain.eval().forward_intermediates(
        small, [1, 2, 3], norm=True, intermediates_only=True
    )
    torch.testing.assert_close(FrozenViT(NAME)(images), torch.cat(layers, 1), atol=1e-4, rtol=1e-4)


def test_other_names_and_a_missing_hub_are_errors(monkeypatch):
    with pytest.raises(InputError, match="not among timm's plain ViTs"):
        FrozenViT("resnet18")

    def unreachable(*_, **__):
        raise OSError

    monkeypatch.setattr(timm, "create_model", unreachable)
    with pytest.raises(InputError, match=f"hf download timm/{NAME}"):
        FrozenViT(NAME)


@pytest.mark.parametrize("flip", [False, True])
def test_tokens_move_with_the_window(flip):
    """Each token, and each pixel, holds its own place in the image."""
    y, x = np.mgrid[:128, :256]
    image = np.dstack([x, y, x]).astype(np.uint8)
    tokens = Tokens.of(image[..., :2].reshape(16, 8, 32, 8, 2).mean((1, 3), np.float32))
    clip = {"img": image, "truth": Runs.of(x.astype(np.uint32)), "tokens": tokens}
    clip = take_window(clip, 1.5, np.array([40, 30]), np.array([96, 64]), flip)
    wanted = clip["img"][..., :2].reshape(4, 16, 6, 16, 2).mean((1, 3))
    assert np.abs(clip["window_tokens"].numpy() - wanted).max() < 1.2


def test_cached_tokens_are_the_backbones_and_are_computed_once(tmp_path, monkeypatch):
    load, model = (
        LoadTokens(NAME, tmp_path, 64 * 128),
        MODELS.build(load_config("gvps_street-large.py").model),
    )
    clip = RandomWindow((64, 128), (1, 1), flip=0)(load(still()))
    inputs = model.data_preprocessor(models.batch(clip))["inputs"]
    own = model.backbone.vit(inputs)[0].permute(1, 2, 0)
    assert (clip["window_tokens"] - own).std() < 0.05 * own.std()
    assert not any(".vit." in key for key in model.state_dict())

    monkeypatch.setattr(FrozenViT, "forward", None)
    sum(model(**model.data_preprocessor(models.batch(clip)), mode="loss").values()).backward()
    assert model.backbone.guide.reduce[0].weight.grad.any()
    (path,) = tmp_path.rglob("*.safetensors")
    path.write_bytes(b"cut")
    with pytest.raises(InputError, match=path.name):
        load(still())


def test_imitation_is_learnt_and_leaves_the_vit_out_of_checkpoints():
    loss, inputs = ImitationLoss(48, {"name": NAME}), torch.randn(1, 3, 64, 64)
    pyramid = [torch.randn(1, 16, n, n) for n in (16, 8, 4, 2)]
    assert loss(pyramid, inputs) > 0.7  # what all tokens share earns nothing
    optimiser = torch.optim.Adam(loss.predictor.parameters(), 0.01)
    for _ in range(60):
        loss.zero_grad()
        loss(pyramid, inputs).backward()
        optimiser.step()
    assert loss(pyramid, inputs) < 0.05
    assert all(key.startswith("predictor") for key in loss.state_dict())


def test_a_close_up_enlarges_the_tall_thing():
    labels = np.zeros((256, 512), np.uint32)
    labels[100:140, 300:316], labels[200:206, 20:32] = 256 + 11, 512 + 13
    window, heights = RandomWindow((96, 128), (0.5, 0.5), close_up=1), []
    for _ in range(30):
        things = window(still((256, 512)) | {"truth": Runs.of(labels)})["truth"].objects()
        heights += [thing.box[3] - thing.box[1] for thing in things if thing.class_id == 11]
    assert len(heights) >= 28 and min(heights) > 32 and max(heights) > 70
