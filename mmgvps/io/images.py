"""Image files."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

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


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """By default uint8 [H, W, 3] in BGR order, upright, whatever the file's depth and channels."""
    image_size(path)  # refuses a huge image before memory is taken
    with blaming(path):
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
        if image is None:
            raise InputError("the image is corrupt or cut short")
    return image


def write_png(path: Path, image: np.ndarray) -> None:
    write_bytes(path, cv2.imencode(".png", image)[1].data)
