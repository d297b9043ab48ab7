"""Reading and writing weights without ever running what a file contains.

A checkpoint carries a *recipe*: JSON with the format version, the model's config, its label space
and its test pipeline. That is all that `predict` needs beside the weights. It may also hold
the `ranges` that int8 needs.
"""

import hashlib
import json
import pickle
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit
from urllib.request import urlretrieve

import numpy as np
import torch
from mmengine.config import Config
from mmengine.logging import HistoryBuffer
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, replacing, some, write_bytes
from mmgvps.structures.label_space import LabelSpace

RECIPE_FORMAT = 2
SHIPPED = {path.stem: path for path in Path(__file__).parents[1].glob("weights/*.safetensors")}
Recipe = dict[str, Any]


def make_recipe(config: Config, space: LabelSpace) -> Recipe:
    loader = config.get("test_dataloader") or config.get("val_dataloader")
    return {
        "format": RECIPE_FORMAT,
        "model": {**config.model.to_dict(), "classes": space.to_records()},
        "pipeline": loader.to_dict()["dataset"]["pipeline"] if loader else None,
    }


def _statistic(owner: type, name: str) -> Any:
    """Stands in for `getattr`, through which a pickled log history names its statistics."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise pickle.UnpicklingError(f"getattr of {name!r}")
    return getattr(owner, name)


def unpickle(path: Path, allowed: Sequence[Any], device: str | None = "cpu") -> Any:
    """What `torch.save` wrote, if it holds only tensors, arrays of numbers and `allowed`."""
    arrays: list[Any] = [np.ndarray, np.dtype, bytes]  # the last is how an empty one is stored
    arrays += [value.__reduce__()[0] for value in (np.zeros(1), np.float64(0))]
    arrays += [type(np.dtype(code)) for code in "?efd" + np.typecodes["AllInteger"]]
    try:
        with torch.serialization.safe_globals([*arrays, *allowed]):
            return torch.load(path, map_location=device, weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError("is not a checkpoint, or holds objects that could run code") from error


def _read_pickled(path: Path) -> dict[str, Any]:
    content = unpickle(path, [HistoryBuffer, (_statistic, "builtins.getattr")])
    if not isinstance(content, dict):
        raise InputError(f"holds a {type(content).__name__}, not a checkpoint")
    return content if "state_dict" in content else {"state_dict": content}


def _download(url: str) -> Path:
    """Into torch's cache, under a name that no other address shares."""
    name = hashlib.sha256(url.encode()).hexdigest()[:24] + PurePosixPath(urlsplit(url).path).suffix
    path = Path(torch.hub.get_dir(), "checkpoints", name)
    if not path.is_file():
        with blaming(url, HTTPException), replacing(path) as partial:
            urlretrieve(url, partial)  # unlike torch's, it refuses a download that ends early
    return path


def read_checkpoint(name: str | Path) -> tuple[dict[str, Any], Recipe | None]:
    """A shipped model, or a safetensors or mmengine file or its URL, in mmengine's form."""
    remote = str(name).startswith(("http://", "https://"))
    path = _download(str(name)) if remote else SHIPPED.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"{path}: neither a file nor a shipped model ({some(sorted(SHIPPED))})")
    with blaming(
        name if remote else path,
        RuntimeError,
        SafetensorError,
        LookupError,
        TypeError,
        AttributeError,
    ):
        if path.suffix == ".safetensors":
            with safe_open(path, "pt") as file:
                weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
                checkpoint: dict[str, Any] = {"state_dict": weights, "meta": file.metadata() or {}}
        else:
            checkpoint = _read_pickled(path)
        meta = checkpoint.setdefault("meta", {})
        meta.pop("config", None)  # Python text, which Runner.resume would execute
        return checkpoint, parse_recipe(meta)


def parse_recipe(metadata: Mapping[str, Any]) -> Recipe | None:
    recipe = json.loads(metadata.get("mmgvps", "null"))
    if recipe and recipe["format"] > RECIPE_FORMAT:
        raise InputError(f"has format {recipe['format']}, which needs a newer mmgvps")
    for name, bounds in (recipe or {}).get("ranges", {}).items():
        if len(bounds) != 2 or not -1e9 < bounds[0] <= 0 <= bounds[1] < 1e9:
            raise InputError(f"has the range {bounds} for {name}")
    return _from_format_1(recipe) if recipe and recipe["format"] == 1 else recipe


def _from_format_1(recipe: Recipe) -> Recipe:
    """There, the paper's head and its kernel branch also had the options of street's."""
    head = recipe["model"].get("head", {})
    branch = head.get("kernel_branch", {})
    options = {"fine_branch", "loss_identity", "mask_points", "min_radius"} & head.keys()
    options |= {"box_terms", "identity_channels"} & branch.keys()
    if options and head["type"].endswith("PanopticKernelHead"):
        head["type"] = "StreetHead"
        if branch["type"].rpartition(".")[2] == "KernelBranch":
            branch["type"] = "StreetKernelBranch"
    return recipe | {"format": 2}


def check_classes(recipe: Recipe | None, space: LabelSpace) -> None:
    stored = recipe and LabelSpace.from_records(recipe["model"]["classes"])
    if stored and stored != space:
        raise InputError(f"was trained on {stored}, but the model has {space}")


def carry_classes(
    weights: Mapping[str, Tensor], known: LabelSpace, model: Any
) -> dict[str, Tensor]:
    """Fit `weights`, which were trained on the classes `known`, to the model's classes.

    A class keeps the rows of its namesake. The other rows stay as the model has them.
    """
    carried, fresh = dict(weights), model.state_dict()
    before = model.class_rows(known)
    if not model.label_space.num_things:  # it may lack the parts that only things need
        carried = {key: value for key, value in carried.items() if key in fresh}
    for key, rows in model.class_rows(model.label_space).items():
        if key in weights and weights[key].shape == (len(before[key]), *fresh[key].shape[1:]):
            sources = dict(zip(before[key], weights[key], strict=True))
            own = zip(rows, fresh[key].cpu(), strict=True)
            carried[key] = torch.stack([sources.get(row, new).to(new) for row, new in own])
    return carried


def load_weights(model: nn.Module, weights: Mapping[str, Tensor], skip: Sequence[str] = ()) -> None:
    """Load every weight outside the submodules named in `skip`, or none at all."""
    prefixes = tuple(f"{name}." for name in skip)
    wanted, given = (
        {key: value for key, value in side.items() if not f"{key}.".startswith(prefixes)}
        for side in (model.state_dict(), weights)
    )
    faults = {
        "lacks": wanted.keys() - given.keys(),
        "has no place for": given.keys() - wanted.keys(),
        "has another shape for": {
            k for k in wanted if k in given and wanted[k].shape != given[k].shape
        },
    }
    if any(faults.values()):
        causes = [f"{fault} {some(sorted(keys), 3)}" for fault, keys in faults.items() if keys]
        raise InputError(f"does not fit the model: it {'; it '.join(causes)}")
    model.load_state_dict(given, strict=False)


def write_safetensors(path: Path, weights: Mapping[str, Tensor], recipe: Recipe) -> None:
    """Store convolution and linear weights in half precision, and norms and biases in full."""
    compact = {k: (v.half() if v.ndim > 1 else v).contiguous() for k, v in weights.items()}
    write_bytes(path, save(compact, {"mmgvps": json.dumps(recipe)}))
