"""One image's way through the teacher."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.labelling import merging
from mmgvps.labelling.decoder import Decoder
from mmgvps.labelling.detector import LARGE, Detector
from mmgvps.labelling.features import Encoder
from mmgvps.labelling.hub import credit, resized
from mmgvps.labelling.masks import SoftMask
from mmgvps.structures.box import Box
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import resize_labels
from mmgvps.structures.segmentation import Segmentation

OWN_VEHICLE = "own vehicle"  # the class of the bonnet, the dashboard and what hangs in the cabin
FINER = 600_000  # the area of a second look at a large image, which would lose the most detail
MAX_PIXELS = 4096 * 2400  # larger images are labelled at this area, as a pixel takes 200 bytes


def without_own_vehicle(space: LabelSpace) -> LabelSpace:
    return LabelSpace(tuple(c for c in space.categories if c.name != OWN_VEHICLE))


class Teacher:
    """Segments single images.

    Args:
        space: The decoder's classes, and any further things that boxes will name.
        detector: Its name on the hub, or its folder. It is loaded only if it is needed.
    """

    def __init__(
        self, decoder: Decoder, space: LabelSpace, encoder: Encoder, detector: str
    ) -> None:
        self.decoder, self.space, self.rules = decoder.to(encoder.device), space, merging.Rules()
        self.encoder, self._detector = encoder, detector

    @cached_property
    def detector(self) -> Detector:
        return Detector(self._detector, self.space, self.encoder.device, self.encoder.dtype)

    def sources(self, detects: bool) -> list[dict[str, str]]:
        """The models, which are all loaded after this, with their licences."""
        names = dict(self.encoder.names)
        if detects and self.space.num_things and self.detector:
            names["detector"] = self._detector
        own = {
            key: self.decoder.about.get(key, "not stated") for key in ("name", "licence", "data")
        }
        return [*(credit(role, name) for role, name in names.items()), {"role": "decoder", **own}]

    @torch.no_grad()
    def __call__(
        self,
        image: np.ndarray,
        boxes: Sequence[Box] | None = None,
        features: list[Tensor] | None = None,
    ) -> Segmentation:
        """Without `boxes` the detector finds them. The things also have their boxes' `tracks`."""
        if image.shape[0] * image.shape[1] > MAX_PIXELS:
            return self._at_limit(image, boxes)
        features = features or self.encoder(image)
        chances, count = self.chances(features, image.shape), self.space.num_things
        if image.shape[0] * image.shape[1] > LARGE:
            finer = [*features[:3], self.encoder.meaning(image, FINER)]
            chances = np.add(chances, self.chances(finer, image.shape), out=chances) / 2
        found = boxes if boxes is not None else self.detector(image) if count else []
        segment = partial(self._mask, features, image.shape)
        things = [(box, segment(box)) for box in found if not box.crowd]
        if boxes is None:
            things = merging.confirmed(things, chances, count, self.rules)
            things += list(merging.overlooked(things, chances, count, self.rules, segment))
            indices = {c.name: i for i, c in enumerate(self.space.categories)}
            things = [merging.seated(thing, chances, indices) for thing in things]
        things = [merging.refined(thing, chances, count) for thing in things]
        instances = merging.paint(things, chances)
        classes = merging.stuff_map(chances, count, instances == 0, self.rules)
        for index, category in enumerate(self.space.categories):
            if category.name == OWN_VEHICLE:
                classes[merging.bonnet(chances[..., index])] = index
        # A box whose object got no mask still holds it, so nothing there is stuff for sure.
        shown = np.bincount(instances.ravel(), minlength=len(things) + 1)[1:] > 0
        lost = [box for (box, _), seen in zip(things, shown, strict=True) if not seen]
        for box in [*lost, *(box for box in found if box.crowd)]:
            x1, y1, x2, y2 = box.corners.round().astype(int).tolist()
            classes[y1:y2, x1:x2] = len(self.space)

        rows = InstanceData(
            labels=np.array([box.label for box, _ in things], int),
            scores=np.array([box.score for box, _ in things], float),
            tracks=np.array([box.track for box, _ in things], int),
        )
        classes = np.where(instances > 0, np.append(0, rows.labels)[instances], classes)
        instances = np.append(0, shown.cumsum()).astype(np.int32)[instances]
        return Segmentation(classes.astype(np.uint8), instances, rows[np.flatnonzero(shown)])

    def _at_limit(self, image: np.ndarray, boxes: Sequence[Box] | None) -> Segmentation:
        small, size = resized(image, int(0.99 * MAX_PIXELS), 1), image.shape[1::-1]
        factors = np.divide(small.shape[1::-1], size)
        found = self(small, boxes and [box.scaled(factors) for box in boxes])
        classes, instances = (
            resize_labels(x, image.shape) for x in (found.classes, found.instances)
        )
        return Segmentation(classes, instances, found.things)

    def _mask(self, features: list[Tensor], shape: tuple[int, ...], box: Box) -> SoftMask:
        if box.mask is None:
            return self.encoder.segmenter.mask(features[:3], box.corners, shape)
        x1, y1, x2, y2 = box.corners.astype(int).tolist()
        return SoftMask(np.s_[y1:y2, x1:x2], np.where(box.mask, np.inf, -np.inf))

    def chances(self, features: list[Tensor], shape: tuple[int, ...]) -> np.ndarray:
        """[H, W, classes]: 0 for a class that the decoder does not know."""
        if [level.shape[1] for level in features] != self.decoder.channels:
            raise InputError(f"{self.decoder.about['name']}: does not fit {self.encoder.names}")
        device, dtype = self.encoder.device, self.encoder.dtype
        with torch.autocast(device.type, dtype, dtype != torch.float32):
            logits = F.pad(self.decoder(features)[0][0].permute(1, 2, 0), (0, 1), value=-1e4)
        rows = self.decoder.space.indices[self.space.ids[:-1]].tolist()
        cells = logits[None, ..., rows].contiguous().permute(0, 3, 1, 2)  # channels last
        pixels = F.interpolate(cells, shape[:2], mode="bilinear")[0].permute(1, 2, 0)
        return pixels.softmax(2).cpu().numpy()
