"""Panoptic label images in the encodings of the field's data sets."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, replacing
from mmgvps.io.images import image_size, read_pixels, write_png
from mmgvps.structures.panoptic import VOID, Runs, classes_of, segments_of, tracks_of

WIDE = ("mmgvps format 2", "track = 65536 (255 - A) + 256 G + B")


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

    A grey image holds class ids, and no tracks. See `write_step` for tracks past 65,535.
    """
    with blaming(path, Image.DecompressionBombError), Image.open(path) as header:
        if header.format == "JPEG":
            raise InputError("is a JPEG, whose compression changes the labels; save them as PNG")
        if header.info.get(WIDE[0]) == WIDE[1]:
            red, green, blue, alpha = np.asarray(header, np.uint32).transpose(2, 0, 1)
            return Runs.of(segments_of(red, 65536 * (255 - alpha) + 256 * green + blue))
    codes = read_rgb_codes(path)
    red, green, blue, _ = codes.values.astype("<u4").view(np.uint8).reshape(-1, 4).T
    # Also where grey was saved as RGB: as STEP, every track would be 257 times its class.
    grey = ((red == green) & (red == blue)).all()
    return codes.map(lambda _: segments_of(red, 0 if grey else 256 * green.astype(int) + blue))


def check_16_bits(path: Path, segments: Runs) -> None:
    if (last := tracks_of(segments.values).max()) > 65_535:
        raise InputError(f"{path}: track {last} is past this format's limit, 65535")


def write_step(path: Path, segments: Runs) -> None:
    """A map with a track past 65,535 gets an alpha channel, and a text that says how to read it."""
    blue, green, high, _ = tracks_of(segments.values).astype("<u4").view(np.uint8).reshape(-1, 4).T
    red = classes_of(segments.values)
    if not high.any():
        write_png(path, segments.map(lambda _: np.stack([blue, green, red], 1)).dense())
        return
    pixels, note = segments.map(lambda _: np.stack([red, green, blue, 255 - high], 1)), PngInfo()
    note.add_text(*WIDE)
    with blaming(path), replacing(path) as partial:
        Image.fromarray(pixels.dense()).save(partial, pnginfo=note, compress_level=1)
