"""Image files."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, write_bytes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
MAX_PIXELS = 8192 * 8192


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels a frame")


def check_same_size(path: Path | str, shape: tuple[int, ...], frame: tuple[int, ...]) -> None:
    if shape[:2] != frame[:2]:
        raise InputError(f"{path}: is {shape[1]}x{shape[0]}, expected {frame[1]}x{frame[0]}")


def image_size(path: Path) -> tuple[int, int]:
    """Height and width when upright, from the header alone."""
    with blaming(path, Image.DecompressionBombError), Image.open(path) as header:
        check_size(header.height, header.width)
        # Without the first test, Pillow would decode a PNG in search of a late tag.
        turned = "exif" in header.info and header.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return header.size if turned else (header.height, header.width)


def count_pages(path: Path) -> int:
    """The frames in a still format. A photo's previews and a TIFF's reduced copies are none."""
    with blaming(path, Image.DecompressionBombError), Image.open(path) as header:
        count, size = getattr(header, "n_frames", 1), header.size
        if count > 1 and header.format == "TIFF":
            header.seek(1)
        return 1 if header.format == "MPO" or header.size < size else count


def read_pixels(path: Path, flags: int = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) -> np.ndarray:
    """By default [H, W, 3] in BGR order and upright, with the file's own bits."""
    image_size(path)  # refuses a huge image before memory is taken
    with blaming(path):
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
        if image is None:
            raise InputError("the image is corrupt or cut short")
    return image


class BitDepth:
    """Brings the frames of one video to 8 bits.

    Cameras store 10, 12 or 14 bits in 16, and no header says so. Without `bits`, frames are
    therefore refused until one has shown that it uses more.
    """

    def __init__(self, bits: int | None = None) -> None:
        if bits is not None and not 8 <= bits <= 16:
            raise InputError(f"the bits of a 16-bit image are 8 to 16, not {bits}")
        self.bits = bits

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if image.dtype == np.uint8:
            return image
        if image.dtype != np.uint16:
            raise InputError(f"has {image.dtype} pixels; save it with 8 or 16 bits")
        used = int(image.max()).bit_length()
        if self.bits is None and used > 14:
            self.bits = 16
        if used > (self.bits or 0):
            raise InputError(
                f"has 16 bits a value and uses {used} of them; state the camera's bit depth with "
                "--bits (in Python, bits=), or convert the images to 8 bits"
            )
        return (image >> (self.bits or 16) - 8).astype(np.uint8)


def read_image(path: Path) -> np.ndarray:
    """uint8 [H, W, 3] in BGR order, upright, whatever the file's depth and channels."""
    with blaming(path):
        return BitDepth()(read_pixels(path))


def write_png(path: Path, image: np.ndarray) -> None:
    write_bytes(path, cv2.imencode(".png", image)[1].data)


def read_mask(source: str | Path | np.ndarray) -> np.ndarray:
    """Boolean [H, W]: what is bright or, on a transparent image, what is painted."""
    name = "the mask" if isinstance(source, np.ndarray) else source
    with blaming(name):
        if not isinstance(source, np.ndarray):
            image_size(Path(source))
            with Image.open(source) as image:
                upright = ImageOps.exif_transpose(image)
                source = np.asarray(upright.convert("RGBA") if image.mode != "I;16" else upright)
        if source.ndim == 3:
            painted = source.shape[2] == 4 and np.ptp(source[..., 3])
            source = source[..., 3] if painted else source[..., :3].max(2)
        if source.ndim != 2 or (mask := source > source.max() / 2).all():
            raise InputError("must be white where it is to be ignored, and black elsewhere")
        return np.ascontiguousarray(mask)
