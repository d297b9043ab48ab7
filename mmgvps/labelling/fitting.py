"""Training a decoder on labelled frames, from features that are computed once."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm, trange

from mmgvps.datasets.readers.base import Reader
from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.io.images import check_same_size
from mmgvps.labelling.decoder import Decoder
from mmgvps.labelling.features import Encoder
from mmgvps.labelling.store import FeatureStore, read_features
from mmgvps.labelling.views import altered
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import VOID, Runs, classes_of

POINTS = 16_384  # pixels of a view that a step learns from
VIEWS = 2  # a step
RATE = 2e-3
BALANCE = 0.15  # raising it toward 1 favours rare classes


@dataclass(frozen=True)
class View:
    features: Path
    classes: Runs  # class indices; the number of classes is void


def _sample(classes: Runs, weights: np.ndarray, random: np.random.Generator) -> tuple[Tensor, ...]:
    """Places [1, 1, P, 2] from -1 to 1 and their classes [P], drawn by the classes' `weights`."""
    odds = classes.lengths * weights[classes.values]
    runs = random.choice(len(odds), POINTS, p=odds / odds.sum())
    pixels = classes.starts[runs] + random.integers(classes.lengths[runs])
    y, x = np.divmod(pixels, classes.shape[1])
    places = (2 * np.stack([x, y], 1) + 1) / classes.shape[::-1] - 1
    return torch.from_numpy(places).float()[None, None], torch.from_numpy(classes.values[runs])


def fit(
    space: LabelSpace, encoder: Encoder, views: Sequence[View], steps: int, about: dict[str, str]
) -> Decoder:
    """A new decoder. Each view has a labelled pixel."""
    count, device, dtype = len(space), encoder.device, encoder.dtype
    torch.manual_seed(0)
    channels = [level.shape[1] for level in read_features(views[0].features)]
    decoder = Decoder(space, channels, encoder.names | about).to(device)
    areas = sum(np.bincount(v.classes.values, v.classes.lengths, count + 1) for v in views)
    weights = np.append(np.maximum(areas, 1)[:count] ** -BALANCE, 0)
    optimiser = torch.optim.AdamW(decoder.train().parameters(), RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps + 20, pct_start=0.1)
    random = np.random.default_rng(0)
    for _ in trange(steps, desc="fit", unit="step", delay=0.01):
        for number in random.integers(len(views), size=VIEWS):
            features = [x.to(device, dtype) for x in read_features(views[number].features)]
            places, wanted = (x.to(device) for x in _sample(views[number].classes, weights, random))
            with torch.autocast(device.type, dtype, dtype != torch.float32):
                outputs = decoder(features)
            fine, coarse = (
                F.grid_sample(logits, places, padding_mode="border", align_corners=False)[0, :, 0].T
                for logits in outputs
            )
            losses = [F.cross_entropy(logits, wanted.long()) for logits in (fine, coarse)]
            (losses[0] + 0.3 * losses[1]).backward()
        torch.nn.utils.clip_grad_norm_(decoder.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    return decoder.eval()


def views_of(reader: Reader, store: FeatureStore, space: LabelSpace, copies: int) -> list[View]:
    """Each labelled frame as it is, and in `copies` altered forms."""
    frames = [(v.name, frame) for v in reader.videos() for frame in v.frames if frame.truth]
    sky = next((c.id for c in space.categories if c.name.casefold() == "sky"), None)
    views = []
    for video, frame in tqdm(frames, "features", unit="frame", delay=0.01):
        if not (frame.image and frame.truth):
            raise InputError(f"{reader.root}: has labels but no images")
        with blaming(frame.truth.path):
            image, ids = frame.image(), frame.truth().map(space.conform).map(classes_of).dense()
            check_same_size(frame.truth.path, ids.shape, image.shape)
        seeds = (zlib.crc32(f"{video}/{frame.name}/{n + 1}".encode()) for n in range(copies))
        others = (altered(image, ids, sky, np.random.default_rng(seed)) for seed in seeds)
        for pixels, classes in chain([(image, ids)], others):
            if (classes != VOID).any():
                indices = space.indices[classes].astype(np.uint8)
                views.append(View(store.add(pixels), Runs.of(indices)))
    if not views:
        raise InputError(f"{reader.root}: split {reader.split!r} has no labels")
    return views


def fit_on_reader(
    reader: Reader, encoder: Encoder, copies: int, steps: int, cache: Path | None
) -> Decoder:
    with TemporaryDirectory() as scratch:
        views = views_of(
            reader, FeatureStore(encoder, cache or Path(scratch)), reader.label_space, copies
        )
        data = f"{reader.root.resolve().name}, split {reader.split}"
        return fit(reader.label_space, encoder, views, steps, {"data": data})
