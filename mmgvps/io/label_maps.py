"""Panoptic label images in the encodings of the field's data sets."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.io.images import image_size, read_pixels, write_png
from mmgvps.structures.panoptic import VOID, Runs, classes_of, segments_of, tracks_of


def read_rgb_codes(path: Path) -> Runs:
    """A colour image as R + 256 G + 65536 B, which is COCO's segment id."""
    image = read_pixels(path, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if image.dtype != np.uint8:
        raise InputError(f"{path}: has 16 bits, but this encoding is 8-bit RGB")
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0]
    return Runs.of(pixels).map(lambda codes: codes & 0xFFFFFF)


def write_rgb_codes(path: Path, codes: Runs) -> None:
    pixels = codes.map(lambda values: values.astype("<u4")).dense()[..., None].view(np.uint8)
    write_png(path, cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGR))


def read_integers(path: Path) -> Runs:
    """A one-channel image of 8 or 16 bits."""
    pixels = read_pixels(path, cv2.IMREAD_UNCHANGED)
    if pixels.ndim != 2:
        raise InputError(f"{path}: expected one channel, found {pixels.shape[2]}")
    return Runs.of(pixels).map(lambda values: values.astype(np.uint32))


def read_class_ids(path: Path) -> Runs:
    """A grey image's values or, in a palette image, the indices."""
    image_size(path)
    with blaming(path), Image.open(path) as image:
        pixels = np.asarray(image)
        if pixels.ndim == 3 and not np.ptp(pixels[..., :3], axis=2).any():
            pixels = pixels[..., 0]
        if pixels.ndim != 2 or pixels.max() > VOID:
            raise InputError(f"must hold class ids up to {VOID}, not colours or larger numbers")
    return Runs.of(pixels).map(lambda values: values.astype(np.uint32))


def read_step(path: Path) -> Runs:
    """Segments from the STEP encoding: R is the class and 256 G + B the track.

    A grey image holds class ids, and no tracks.
    """
    with blaming(path, Image.DecompressionBombError), Image.open(path) as header:
        if header.format == "JPEG":
            raise InputError("is a JPEG, whose compression changes the labels; save them as PNG")
    codes = read_rgb_codes(path)
    red, green, blue, _ = codes.values.astype("<u4").view(np.uint8).reshape(-1, 4).T
    # Also where grey was saved as RGB: as STEP, every track would be 257 times its class.
    grey = ((red == green) & (red == blue)).all()
    return codes.map(lambda _: segments_of(red, 0 if grey else 256 * green.astype(int) + blue))


def check_16_bits(path: Path, segments: Runs) -> None:
    if (last := tracks_of(segments.values).max()) > 65_535:
        raise InputError(f"{path}: track {last} is past this format's limit, 65535")


def write_step(path: Path, segments: Runs) -> None:
    check_16_bits(path, segments)
    green, blue = np.divmod(tracks_of(segments.values), 256)
    colours = np.stack([blue, green, classes_of(segments.values)], 1).astype(np.uint8)
    write_png(path, segments.map(lambda _: colours).dense())
