"""mmengine's Runner, with strict and safe checkpoints and several processes on the CPU."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_distributed, master_only
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmgvps.checkpoints import files as checkpoints
from mmgvps.engine.data_checks import check_test_data, check_training_data
from mmgvps.engine.show_tracks import ShowTracks
from mmgvps.engine.work_folder import KeepEarlierRuns
from mmgvps.evaluation.metrics import ResultFiles
from mmgvps.io.files import blaming, replacing
from mmgvps.registry import RUNNERS
from mmgvps.structures.label_space import LabelSpace


def _start_on_cpus(launcher: str) -> None:
    """mmengine's launchers select a CUDA device whatever the backend."""
    rank, size = {
        "pytorch": ("RANK", "WORLD_SIZE"),
        "slurm": ("SLURM_PROCID", "SLURM_NTASKS"),
        "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    }[launcher]
    if launcher == "slurm" and "MASTER_ADDR" not in os.environ:
        nodes = ["scontrol", "show", "hostname", os.environ["SLURM_NODELIST"]]
        os.environ["MASTER_ADDR"] = subprocess.check_output(nodes, text=True).split()[0]
    os.environ.setdefault("MASTER_PORT", "29500")
    group = {"rank": int(os.environ[rank]), "world_size": int(os.environ[size])}
    torch.distributed.init_process_group("gloo", **group)  # type: ignore[arg-type]


@RUNNERS.register_module()
class VideoRunner(Runner):
    """The runner of `mim train mmgvps` and `mim test mmgvps`.

    A checkpoint must fit the model exactly, except as the `load_from` of a new training. Then its
    classes are matched by name, and the config's `skip_weights` names submodules to leave out, such
    as a neck that pre-training lacked.
    """

    _starting_training = False
    _earlier_runs: KeepEarlierRuns | None = None

    @property
    def _network(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.distributed and not torch.cuda.is_available() and not is_distributed():
            _start_on_cpus(self.launcher)
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and not torch.cuda.is_available():
            return MMDistributedDataParallel(module=model, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    @property
    def _space(self) -> LabelSpace | None:
        return getattr(self._network, "label_space", None)

    @master_only
    def dump_config(self) -> None:
        """Into the work folder or, where that name is taken, into this run's log folder."""
        name = Path(self.cfg.filename or f"{self.timestamp}.py").name
        path = Path(self.work_dir, name)
        self.cfg.dump(str(Path(self.log_dir, name) if path.exists() else path))

    def train(self) -> nn.Module:
        dataset = self.train_dataloader.dataset
        check_training_data(dataset, self._space)
        if self._val_loop is not None:
            check_test_data(self.val_dataloader.dataset, self._space, scored=True)
        if hasattr(self._network.data_preprocessor, "adopt_statistics"):
            self._network.data_preprocessor.adopt_statistics(dataset.metainfo)
        self._starting_training = not self._resume
        self._earlier_runs = KeepEarlierRuns()
        self.register_hook(self._earlier_runs)
        return super().train()

    def test(self) -> dict[str, float]:
        outputs = [*self.test_evaluator.metrics, *self.hooks]
        writes = any(isinstance(each, ResultFiles | ShowTracks) for each in outputs)
        check_test_data(self.test_dataloader.dataset, self._space, scored=not writes)
        self._starting_training = False
        return super().test()

    @property
    def _skipped(self) -> list[str]:
        return self.cfg.get("skip_weights", []) if self._starting_training else []

    def _init_model_weights(self) -> None:
        """Leave out the parts that a checkpoint will fill, since they might download weights."""
        if self._load_from:
            skipped = [f"{name}." for name in self._skipped]
            for name, module in self._network.named_modules():
                own = f"{name}." if name else ""
                if not any(own.startswith(part) or part.startswith(own) for part in skipped):
                    module.is_init = True
        super()._init_model_weights()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint, recipe = checkpoints.read_checkpoint(filename)
        with blaming(filename, KeyError, TypeError):
            if recipe and self._starting_training and hasattr(self._network, "class_rows"):
                known = LabelSpace.from_records(recipe["model"]["classes"])
                if known != self._space:
                    self.logger.info(f"Classes keep the weights of their namesakes in {known}")
                    checkpoint["state_dict"] = checkpoints.carry_classes(
                        checkpoint["state_dict"], known, self._network
                    )
            elif self._space:
                checkpoints.check_classes(recipe, self._space)
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        with blaming(filename):
            checkpoints.load_weights(self._network, checkpoint["state_dict"], self._skipped)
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
        if self._space:
            recipe = checkpoints.make_recipe(self.cfg, self._space)
            kwargs["meta"] = {**(kwargs.get("meta") or {}), "mmgvps": json.dumps(recipe)}
        with replacing(Path(out_dir, filename)) as partial:
            super().save_checkpoint(out_dir, partial.name, *args, **kwargs)
        if self._earlier_runs:
            self._earlier_runs.saved(Path(out_dir, filename))
