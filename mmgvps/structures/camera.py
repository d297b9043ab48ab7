"""A camera's calibration, and where it stands."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mmgvps.errors import InputError

Pair = tuple[float, float]
MAX_BASELINE = 3.0  # metres; more is taken for centimetres or millimetres
# Without a stated size, the principal point lies this near the middle, as shares of the sides.
OFF_CENTRE = (0.1, 0.25)


def _scaled(point: Pair, factor: float) -> Pair:
    return (point[0] + 0.5) * factor - 0.5, (point[1] + 0.5) * factor - 0.5


@dataclass(frozen=True)
class Lens:
    """A raw view, in OpenCV's terms."""

    focal: Pair
    centre: Pair
    distortion: tuple[float, ...] = ()
    rotation: tuple[float, ...] = (1, 0, 0, 0, 1, 0, 0, 0, 1)  # by rows, to the rectified axes
    fisheye: bool = False

    @property
    def matrix(self) -> np.ndarray:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def scaled(self, factor: float) -> "Lens":
        focal = (self.focal[0] * factor, self.focal[1] * factor)
        return replace(self, focal=focal, centre=_scaled(self.centre, factor))


@dataclass(frozen=True)
class Camera:
    """A rectified camera or pair, in pixels and metres.

    Args:
        baseline: None for a camera that measures depth itself.
        centre: The left principal point; by default the middle of the image.
        size: Width and height of the images that it was made for, if known.
        offset: The disparity of what is infinitely far: the left principal point less the right.
        aspect: The vertical focal length as a multiple of `focal`.
        lenses: Of the raw left and any right view, where the images are not yet rectified.
        source: Its name in errors.
    """

    focal: float
    baseline: float | None = None
    centre: Pair | None = None
    size: tuple[int, int] | None = None
    offset: float = 0.0
    aspect: float = 1.0
    lenses: tuple[Lens, ...] = ()
    source: str = field(default="the calibration", compare=False, repr=False)

    def __post_init__(self) -> None:
        baseline = 1 if self.baseline is None else self.baseline
        if not all(0 < value < math.inf for value in (self.focal, baseline, self.aspect)):
            raise InputError(
                f"focal length and baseline must be positive, got {self.focal} and {self.baseline}"
            )
        if baseline > MAX_BASELINE:
            raise InputError(f"a baseline of {baseline:g} cannot be in metres; convert it to them")
        if not np.isfinite([self.offset, *(self.centre or ())]).all() or min(self.size or [1]) < 1:
            raise InputError(f"the centre {self.centre} or the size {self.size} is impossible")

    def depth(self, disparity: np.ndarray) -> np.ndarray:
        """Depth in metres, float32. Here and everywhere, a depth of 0 means unknown."""
        if self.baseline is None:
            raise InputError(
                f"{self.source}: has no baseline, which a right view or disparity needs"
            )
        depth, known = np.zeros(disparity.shape, np.float32), disparity > max(self.offset, 0)
        return np.divide(self.focal * self.baseline, disparity - self.offset, depth, where=known)

    def scaled(self, factor: float) -> "Camera":
        """The camera of the image resized by `factor`."""
        return replace(
            self,
            focal=self.focal * factor,
            centre=self.centre and _scaled(self.centre, factor),
            size=None,
            offset=self.offset * factor,
            lenses=tuple(lens.scaled(factor) for lens in self.lenses),
        )

    def fitted(self, shape: tuple[int, ...]) -> "Camera":
        """The camera of images of `shape` (height, width), or an error if it cannot be theirs."""
        height, width = shape[:2]
        camera, images = self, f"the images are {width}x{height}"
        centre = self.lenses[0].centre if self.lenses else self.centre
        if self.size:
            factor = width / self.size[0]
            if abs(height - factor * self.size[1]) > max(0.005 * height, 1):
                raise InputError(
                    f"{self.source}: is for {self.size[0]}x{self.size[1]}, but {images}, which is "
                    "no resized copy of that"
                )
            camera = self.scaled(factor) if factor != 1 else self
        elif centre and (np.abs(np.divide(centre, (width, height)) - 0.5) > OFF_CENTRE).any():
            raise InputError(
                f"{self.source}: its principal point is at ({centre[0]:.0f}, {centre[1]:.0f}), but "
                f"{images}. It seems made for another resolution: state its `size`"
            )
        if camera.focal < 0.1 * width:
            raise InputError(f"{self.source}: a focal length of {self.focal:g} cannot be in pixels")
        return camera


@dataclass(frozen=True)
class CameraPose:
    """Of the left camera, in the axes that it had in the frame whose index is `origin`."""

    position: tuple[float, ...]  # metres
    rotation: tuple[tuple[float, ...], ...]  # rows; it turns the camera's axes into those
    speed: float | None  # metres a second since the frame before
    origin: int
