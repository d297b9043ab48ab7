"""mmengine's Runner, with strict and safe checkpoints and several processes on the CPU."""

import json
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from mmengine.dist import master_only
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmgvps.engine import checkpoints
from mmgvps.errors import InputError
from mmgvps.io.files import blaming, replacing
from mmgvps.registry import RUNNERS
from mmgvps.structures.label_space import LabelSpace


@RUNNERS.register_module()
class VideoRunner(Runner):
    """The runner of `mim train mmgvps` and `mim test mmgvps`.

    A checkpoint must fit the model exactly. The config's `skip_weights` names the submodules that
    a new training leaves out of `load_from`, such as a neck that pre-training lacked.
    """

    _starting_training = False

    @property
    def _network(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if torch.cuda.is_available():
            return super().setup_env(env_cfg)
        # mmengine's launchers select a CUDA device whatever the backend.
        with mock.patch("torch.cuda.set_device"):
            return super().setup_env({**env_cfg, "dist_cfg": {"backend": "gloo"}})

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and not torch.cuda.is_available():
            return MMDistributedDataParallel(module=model, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def train(self) -> nn.Module:
        metainfo = self.train_dataloader.dataset.metainfo
        stated = "categories" in metainfo and LabelSpace.from_records(metainfo["categories"])
        space = getattr(self._network, "label_space", None)
        if stated and space and stated != space:
            raise InputError(f"the model has {space}, but the training data has {stated}")
        if hasattr(self._network.data_preprocessor, "adopt_statistics"):
            self._network.data_preprocessor.adopt_statistics(metainfo)
        self._starting_training = not self._resume
        return super().train()

    def test(self) -> dict[str, float]:
        # The label spaces may differ in what is a thing, but an id must mean the same in both.
        metainfo = self.test_dataloader.dataset.metainfo
        space = getattr(self._network, "label_space", None)
        if space and "categories" in metainfo:
            data = LabelSpace.from_records(metainfo["categories"])
            names = {
                c.id: c.name for c in data.categories if c.is_thing or not metainfo["things_only"]
            }
            if any(names.get(c.id, c.name) != c.name for c in space.categories):
                raise InputError(f"the model has {space}, but the test data has {data}")
        self._starting_training = False
        return super().test()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint, recipe = checkpoints.read_checkpoint(filename)
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        skip = self.cfg.get("skip_weights", []) if self._starting_training else []
        with blaming(filename):
            if "head.position_branch.out" not in skip and hasattr(self._network, "label_space"):
                checkpoints.check_classes(recipe, self._network.label_space)
            checkpoints.load_weights(self._network, checkpoint["state_dict"], skip)
        self._confine_best(checkpoint.get("message_hub", {}).get("runtime_info", {}))
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint

    def _confine_best(self, info: dict[str, Any]) -> None:
        """Forget a best checkpoint outside this work folder, which a better one would delete."""
        for key in [key for key in info if key.startswith("best_ckpt")]:
            path = Path(self.work_dir, Path(str(info.pop(key))).name)
            if path.match("best_*.pth") and path.is_file():
                info[key] = str(path)
            else:
                info.pop(key.replace("ckpt", "score", 1), None)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if hasattr(self._network, "label_space"):
            recipe = checkpoints.make_recipe(self.cfg, self._network.label_space)
            kwargs["meta"] = {**(kwargs.get("meta") or {}), "mmgvps": json.dumps(recipe)}
        with replacing(Path(out_dir, filename)) as partial:
            super().save_checkpoint(out_dir, partial.name, *args, **kwargs)
