"""Augmentation that treats both frames, depth, flow and labels alike."""

import cv2
import numpy as np

from mmgvps.datasets.loading import Clip
from mmgvps.errors import InputError
from mmgvps.registry import TRANSFORMS
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs, classes_of
from mmgvps.structures.tokens import TOKEN_STRIDE

MAX_ZOOM = 3.0


@TRANSFORMS.register_module()
class RandomWindow:
    """Scale, flip and crop in one resampling, which touches only the pixels that are kept.

    Depth values stay as they are. Flow vectors are scaled and mirrored with the image.

    Args:
        size: Height and width of the crop. A scaled image that is smaller is not padded here.
        scales: Range of the uniformly drawn factor.
        on_instance: Probability that the crop holds the box centre of a random instance.
        balance: From 0, where all instances are equally likely, to 1, where all the classes in
            the frame are. Raising it shows rare things more often.
        pixels: If set, `scales` apply to the image as if it had first been resized to this area.
        close_up: Probability that the instance is a tall one, and is enlarged to fill much of the
            crop's height, at most by `MAX_ZOOM`. Near pedestrians are rare in driving data.
    """

    def __init__(
        self,
        size: tuple[int, int],
        scales: tuple[float, float] = (0.5, 1.2),
        flip: float = 0.5,
        on_instance: float = 1.0,
        balance: float = 0.0,
        pixels: int | None = None,
        close_up: float = 0.0,
    ) -> None:
        self.size, self.pixels, self.close_up = np.array(size[::-1]), pixels, close_up
        self.scales, self.flip, self.on_instance, self.balance = scales, flip, on_instance, balance

    def __call__(self, clip: Clip) -> Clip:
        if clip.pop("right", None) is not None and "depth" not in clip:
            raise InputError("EstimateDepth must come before RandomWindow in the pipeline")
        scale = np.random.uniform(*self.scales)
        if self.pixels:
            scale *= np.sqrt(self.pixels / np.prod(clip["img"].shape[:2]))
        close = bool(self.close_up) and np.random.rand() < self.close_up
        box = self._instance(clip, close) if close or np.random.rand() < self.on_instance else None
        if close and box is not None:
            filling = np.random.uniform(0.35, 1) * self.size[1] / (box[3] - box[1])
            scale = max(min(filling, MAX_ZOOM), scale)
        scaled = np.maximum(np.array(clip["img"].shape[1::-1]) * scale, 1).astype(int)
        size = np.minimum(self.size, scaled)
        low, high = np.zeros(2, int), scaled - size
        if box is not None:
            centre, rim = ((box[:2] + box[2:]) / 2 * scale).astype(int), close * size // 3
            low, high = np.clip([centre - size + 1 + rim, centre - rim], low, high)
        corner = np.random.randint(low, high + 1)
        return take_window(clip, scale, corner, size, np.random.rand() < self.flip)

    def _instance(self, clip: Clip, tall: bool) -> np.ndarray | None:
        """The box of a random one."""
        segments, _, boxes = clip["truth"].regions()
        instances = clip["label_space"].is_instance(segments)
        if not instances.any():
            return None
        classes, boxes = classes_of(segments[instances]), boxes[instances]
        odds = np.bincount(classes)[classes] ** -float(self.balance)
        if tall:
            width, height = (boxes[:, 2:] - boxes[:, :2]).T
            odds *= height**2 * np.minimum(height / width, 2) ** 2
        return boxes[np.random.choice(len(odds), p=odds / odds.sum())]


def take_window(clip: Clip, scale: float, corner: np.ndarray, size: np.ndarray, flip: bool) -> Clip:
    """Cut `size` (width, height) at `corner` (x, y) from the clip scaled by `scale`."""
    height, width = clip["img"].shape[:2]
    # Where each output pixel's centre lies in the source.
    xs, ys = ((corner[axis] + np.arange(size[axis]) + 0.5) / scale - 0.5 for axis in (0, 1))
    sign = -1 if flip else 1
    xs = xs[::sign]
    to_source = np.array([[sign / scale, 0, xs[0]], [0, 1 / scale, ys[0]]])
    rows = ys.round().astype(int).clip(0, height - 1)
    columns = xs.round().astype(int).clip(0, width - 1)

    def linear(pixels: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            pixels, to_source, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    def nearest(pixels: np.ndarray) -> np.ndarray:
        return pixels[rows].take(columns, axis=1)

    for key in clip.keys() & {"img", "prev_img"}:
        clip[key] = linear(clip[key])
    for key in clip.keys() & {"depth", "prev_depth"}:
        clip[key] = nearest(clip[key])
    if "flow" in clip:
        vectors = nearest(clip["flow"].vectors)
        vectors[..., 0] *= sign * scale
        vectors[..., 1] *= scale
        clip["flow"] = Flow(vectors, clip["flow"].direction)
    if "tokens" in clip:
        across, down = (
            (np.arange(0, n, TOKEN_STRIDE) + (TOKEN_STRIDE - 1) / 2) / scale for n in size
        )
        across, down = xs[0] + sign * across + 0.5, ys[0] + down + 0.5
        clip["window_tokens"] = clip.pop("tokens").at(across / width, down / height)
    clip["truth"] = Runs.of(nearest(clip["truth"].dense()))
    return clip


@TRANSFORMS.register_module()
class ColourJitter:
    """Change exposure, gamma, white balance and saturation, alike in both frames.

    Each argument is the largest natural logarithm of its random factor.
    """

    def __init__(
        self, gain: float = 0.3, gamma: float = 0.3, tint: float = 0.08, saturation: float = 0.5
    ) -> None:
        self.limits = np.array([gain, gamma, saturation, tint, tint, tint])

    def __call__(self, clip: Clip) -> Clip:
        gain, gamma, saturation, *tint = np.exp(np.random.uniform(-self.limits, self.limits))
        curve = (np.linspace(0, 1, 256) ** gamma * 255).round().astype(np.uint8)
        mix = gain * np.diag(tint) @ (saturation * np.eye(3) + (1 - saturation) / 3)
        for key in clip.keys() & {"img", "prev_img"}:
            clip[key] = cv2.transform(cv2.LUT(clip[key], curve), mix)
        return clip


@TRANSFORMS.register_module()
class CameraFaults:
    """Imitate a soft lens and a noisy sensor, each with the probability `chance`.

    Args:
        blur: The largest deviation of the Gaussian, in pixels.
        noise: The largest deviation of the noise, in grey levels.
    """

    def __init__(self, blur: float = 1.2, noise: float = 8.0, chance: float = 0.25) -> None:
        self.limits, self.chance = np.array([blur, noise]), chance

    def __call__(self, clip: Clip) -> Clip:
        blur, noise = np.random.uniform(0, self.limits) * (np.random.rand(2) < self.chance)
        for key in sorted(clip.keys() & {"img", "prev_img"}):
            if blur:
                clip[key] = cv2.GaussianBlur(clip[key], (0, 0), blur)
            if noise:
                grain = np.random.normal(0, noise, (*clip[key].shape[:2], 1))
                clip[key] = (clip[key] + grain.astype(np.int16)).clip(0, 255).astype(np.uint8)
        return clip


@TRANSFORMS.register_module()
class SpoilCurrent:
    """Blur some rectangles of the current frame and blank their depth, so that the past is of use.

    Args:
        sides: The range of a rectangle's sides, in pixels.
    """

    def __init__(
        self, chance: float = 0.5, most: int = 5, sides: tuple[int, int] = (12, 48)
    ) -> None:
        self.chance, self.most, self.sides = chance, most, sides

    def __call__(self, clip: Clip) -> Clip:
        if clip["position"] and np.random.rand() < self.chance:
            image = clip["img"]
            for _ in range(np.random.randint(1, self.most + 1)):
                height, width = sides = np.random.randint(*self.sides, 2)
                y, x = (np.random.randint(max(room, 1)) for room in image.shape[:2] - sides)
                window = np.s_[y : y + height, x : x + width]
                image[window] = cv2.blur(image[window], (15, 15))
                if "depth" in clip:
                    clip["depth"][window] = 0
        return clip
