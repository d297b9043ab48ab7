"""Copy-paste augmentation (Ghiasi et al., 2021) for street stills."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from mmgvps.datasets.loading import Clip
from mmgvps.errors import InputError
from mmgvps.registry import TRANSFORMS
from mmgvps.structures.panoptic import BLANK, Region, Runs, segments_of


@dataclass(frozen=True)
class Cutout:
    pixels: np.ndarray  # uint8 [h, w, 4], BGR and the mask
    foot: float  # where its lower edge was, as a share of the image's height
    class_id: int


@TRANSFORMS.register_module()
class PasteThings:
    """Paste things from earlier images at about the row where they stood, rescaled and recoloured.

    A pasted thing goes behind the things that stand lower in the image.

    Args:
        odds: The classes to paste, by name, and how often each is chosen.
        most: The largest number of things per image.
        memory: The cut-outs kept per class.
        tall: A cut-out's chance grows with its height to this power.
    """

    def __init__(
        self,
        odds: Mapping[str, float],
        most: int = 8,
        scales: tuple[float, float] = (0.6, 1.7),
        memory: int = 1000,
        tall: float = 0.0,
    ) -> None:
        self.odds, self.most, self.scales, self.memory = odds, most, scales, memory
        self.tall = tall
        self.cutouts: dict[str, dict[tuple, Cutout]] = defaultdict(dict)

    def __call__(self, clip: Clip) -> Clip:
        if clip.keys() & {"prev_img", "right", "depth", "flow", "window_tokens"}:
            raise InputError("PasteThings would not match the clip's depth, tokens or other views")
        space, labels = clip["label_space"], clip["truth"].dense()
        if unknown := self.odds.keys() - {c.name for c in space.categories if c.is_thing}:
            raise InputError(f"PasteThings: {sorted(unknown)} are not things among the {space}")
        things = [thing for thing in clip["truth"].objects() if thing.segment != BLANK]
        feet = {thing.segment: thing.box[3] for thing in things}
        for thing in things:
            self._remember(clip, labels, thing)

        names = [name for name in self.odds if self.cutouts[name]]
        odds = np.array([self.odds[name] for name in names], float)
        unused = np.setdiff1d(np.arange(len(things) + self.most) + 1, [t.track for t in things])
        pasted = clip.setdefault("pasted", [])
        for track in unused[: np.random.randint(self.most + 1) if names else 0].tolist():
            known = list(self.cutouts[np.random.choice(names, p=odds / odds.sum())].values())
            chances = np.array([len(each.pixels) for each in known], float) ** self.tall
            cutout = known[np.random.choice(len(known), p=chances / chances.sum())]
            pasted.append(int(segments_of(cutout.class_id, track)))
            self._paste(clip["img"], labels, feet, cutout, pasted[-1])
        clip["truth"] = Runs.of(labels)
        return clip

    def _remember(self, clip: Clip, labels: np.ndarray, thing: Region) -> None:
        """Keep a thing that is large enough, compact, and not cut by the image's sides."""
        segment, class_id, _, _, (x1, y1, x2, y2) = thing
        name = clip["label_space"].name_of(segment)
        mask = labels[y1:y2, x1:x2] == segment
        if (
            name in self.odds
            and y2 - y1 >= 16
            and mask.mean() > 0.3
            and 0 < x1 < x2 < len(labels.T)
        ):
            known = self.cutouts[name]
            pixels = np.dstack([clip["img"][y1:y2, x1:x2], mask * np.uint8(255)])
            known[clip["video"], segment] = Cutout(pixels, y2 / len(labels), class_id)
            if len(known) > self.memory:
                del known[next(iter(known))]

    def _paste(
        self,
        image: np.ndarray,
        labels: np.ndarray,
        feet: dict[int, int],
        cutout: Cutout,
        segment: int,
    ) -> None:
        scale, stretch = np.exp(np.random.uniform(*np.log(self.scales))), np.random.normal(1, 0.07)
        height, width = np.multiply(cutout.pixels.shape[:2], (scale, scale * stretch))
        size = np.clip([round(width), round(height)], 1, labels.shape[::-1]).tolist()
        pixels = cv2.resize(cutout.pixels, size, interpolation=cv2.INTER_AREA)
        pixels = pixels[:, :: np.random.choice([1, -1])]
        # The head stays where it was: seen from a car, heads and roofs lie near the horizon.
        top = cutout.foot * len(labels) - len(cutout.pixels) + np.random.normal(0, 0.1 * height)
        y = int(np.clip(top, 0, len(labels) - size[1]))
        x = np.random.randint(labels.shape[1] - size[0] + 1)
        window, feet[segment] = np.s_[y : y + size[1], x : x + size[0]], y + size[1]

        nearer = [other for other, foot in feet.items() if foot > feet[segment]]
        cover = pixels[..., 3] / 255 * ~np.isin(labels[window], nearer)
        if cover.sum() < 0.4 * pixels[..., 3].sum() / 255:
            return
        colours = pixels[..., :3] * np.exp(np.random.normal(0, 0.25) + np.random.normal(0, 0.12, 3))
        soft = cv2.GaussianBlur(cover, (3, 3), np.random.uniform(0.3, 0.8))[..., None]
        image[window] = soft * colours.clip(0, 255) + (1 - soft) * image[window]
        labels[window][cover > 0.5] = segment
