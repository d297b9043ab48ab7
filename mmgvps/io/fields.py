"""Depth, disparity and flow files."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, files_by_stem
from mmgvps.io.images import check_size, read_pixels
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Direction, Flow
from mmgvps.structures.video import Source

ARRAY_SUFFIXES = (".npy", ".pfm", ".flo")
CITYSCAPES_VPS_STEM = re.compile(r"\d{4}_\d{4}_[a-z-]+_\d{6}_\d{6}")
_KIND = re.compile(r"(_(leftImg8bit|rightImg8bit|newImg8bit|disparity|depth|opticalflow|flow))+$")


def frame_key(stem: str) -> str:
    """A file's stem without the endings that only tell its kind, such as `_disparity`."""
    return _KIND.sub("", stem)


def _read_floats(path: Path) -> np.ndarray:
    """An .npy, .pfm or .flo file, without leading axes of length 1."""
    if path.suffix.lower() == ".npy":
        values = np.load(path, mmap_mode="r")
        while values.ndim > 2 and len(values) == 1:
            values = values[0]
        if values.ndim < 2:
            raise InputError(f"has the shape {values.shape}, which is not a map")
        check_size(*sorted(values.shape)[-2:])
        return np.array(values, np.float32)
    if path.suffix.lower() == ".flo":
        width, height = np.fromfile(path, "<i4", 3)[1:].tolist()
        # OpenCV would take memory for whatever size the header states.
        whole = path.stat().st_size == 12 + 8 * width * height
        values = cv2.readOpticalFlow(str(path)) if whole else None
    else:
        data = np.fromfile(path, np.uint8)
        values = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
    if values is None:
        raise InputError(f"is not a whole {path.suffix} file")
    return values[..., :0:-1] if values.shape[2:] == (3,) else values  # OpenCV reverses a PFM's


def read_png16(path: Path) -> np.ndarray:
    pixels = read_pixels(path, cv2.IMREAD_UNCHANGED)
    if pixels.dtype != np.uint16:
        raise InputError(f"{path}: has 8 bits, so it is a picture; the values need 16")
    return pixels


def _read_map(path: Path, png_offset: int = 0, unit: float | None = None) -> np.ndarray:
    """One value per pixel. Without a `unit`, a PNG holds 256 times the value, plus the offset."""
    if path.suffix.lower() == ".png":
        values = (read_png16(path).clip(min=png_offset) - png_offset) * np.float32(unit or 1 / 256)
    else:
        values = _read_floats(path) * np.float32(unit or 1)
    if values.shape[2:] not in ((), (1,)):
        raise InputError(f"has the shape {values.shape}, expected one value per pixel")
    return values.reshape(values.shape[:2])


def clean_depth(depth: np.ndarray) -> np.ndarray:
    """float32 with 0 for NaN, infinite and negative values, which all mean unknown."""
    depth = np.nan_to_num(depth.astype(np.float32), copy=False, posinf=0, neginf=0)
    if depth.max() <= 0 and depth.min() < -1:
        raise InputError("the depth is negative throughout; is it disparity?")
    return np.maximum(depth, 0, out=depth)


def clean_disparity(disparity: np.ndarray) -> np.ndarray:
    """Positive disparity from either sign, with 0 where unknown. RAFT-Stereo's is negative."""
    disparity = np.nan_to_num(disparity, posinf=0, neginf=0)
    positive, negative = np.count_nonzero(disparity > 1), np.count_nonzero(disparity < -1)
    if min(positive, negative) > 0.1 * (positive + negative):
        raise InputError("the disparity has many values of both signs")
    return np.maximum(-disparity if negative > positive else disparity, 0)


def read_depth(path: Path, unit: float | None = None) -> np.ndarray:
    """`unit` is the metres that a stored 1 stands for."""
    with blaming(path):
        return clean_depth(_read_map(path, unit=unit))


def nearest_depth(depth: np.ndarray) -> float:
    """Of the nearest tenth of what is known; 0 if nothing is."""
    known = depth[::4, ::4][depth[::4, ::4] > 0]
    return float(np.percentile(known, 10)) if len(known) else 0.0


def read_disparity(path: Path) -> np.ndarray:
    """A PNG named `*_disparity.png` has Cityscapes' encoding, and any other KITTI's."""
    with blaming(path):
        return clean_disparity(_read_map(path, int(path.name.endswith("_disparity.png"))))


def _depth_from_disparity(camera: Source[Camera], path: Path) -> np.ndarray:
    disparity = read_disparity(path)
    return camera().fitted(disparity.shape).depth(disparity)


def disparity_as_depth(path: Path, camera: Source[Camera]) -> Source[np.ndarray]:
    return Source(path, partial(_depth_from_disparity, camera), camera.files)


def read_flow_vectors(path: Path) -> np.ndarray:
    """float32 [H, W, 2], NaN where unknown. A PNG has KITTI's encoding."""
    with blaming(path):
        if path.suffix.lower() == ".png":
            pixels = read_png16(path)
            if pixels.shape[2:] != (3,):
                raise InputError("KITTI's flow encoding has three channels")
            vectors = (pixels[..., :0:-1] - np.float32(32768)) / 64
            vectors[pixels[..., 0] == 0] = np.nan
            return vectors
        vectors = _read_floats(path)
        if vectors.ndim == 3 and vectors.shape[2] != 2:
            vectors = vectors.transpose(1, 2, 0)
        if vectors.shape[2:] != (2,):
            raise InputError("expected two values per pixel, as H x W x 2 or 2 x H x W")
        return np.where(np.abs(vectors) < 1e9, vectors, np.nan)


def clean_flow(vectors: np.ndarray, direction: Direction) -> Flow:
    """Unknown vectors become 0."""
    vectors = np.array(vectors, np.float32, order="C")
    return Flow(np.nan_to_num(vectors, copy=False, posinf=0, neginf=0), direction)


def read_flow(path: Path, direction: Direction) -> Flow:
    return clean_flow(read_flow_vectors(path), direction)


def field_finder(folder: Path) -> Callable[[str], Path]:
    """Maps a frame's name to its file in `folder`, or to where that file is missing."""
    # RAFT and RAFT-Stereo save a PNG picture beside each array.
    found = files_by_stem(folder, ARRAY_SUFFIXES) or files_by_stem(folder, [".png"])
    files: dict[str, Path] = {}
    for stem, path in found.items():
        if (other := files.setdefault(frame_key(stem), path)) != path:
            raise InputError(f"{path}: the same frame as {other.name}; use a folder for each kind")
    suffix = next((path.suffix for path in files.values()), ".npy")
    return lambda name: files.get(frame_key(name), folder / f"{name}{suffix}")
