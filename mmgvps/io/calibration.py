"""Stereo calibration files."""

import json
from pathlib import Path

from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.structures.camera import Camera


def read_camera(path: Path) -> Camera:
    """Read KITTI's text, Cityscapes' JSON, or JSON with `focal`, `baseline` and maybe `centre`."""
    with blaming(path, KeyError, TypeError, ZeroDivisionError):
        text = path.read_text(encoding="utf-8-sig")
        if "{" not in text:
            return _kitti(text)
        values = json.loads(text)
        if "intrinsic" in values:
            lens, baseline = values["intrinsic"], values["extrinsic"]["baseline"]
            values = {"focal": lens["fx"], "baseline": baseline, "centre": [lens["u0"], lens["v0"]]}
        centre = None
        if values.get("centre"):
            x, y = map(float, values["centre"])
            centre = (x, y)
        return Camera(float(values["focal"]), float(values["baseline"]), centre)


def _kitti(text: str) -> Camera:
    rows = {
        row[0]: row[1:] for line in text.splitlines() if (row := line.replace(":", " ").split())
    }
    for names in (("P2", "P3"), ("P_rect_02", "P_rect_03")):
        if all(len(rows.get(name, ())) == 12 for name in names):
            left, right = ([float(value) for value in rows[name]] for name in names)
            return Camera(left[0], (left[3] - right[3]) / left[0], (left[2], left[6]))
    raise InputError("expected the 3x4 matrices P2 and P3, or P_rect_02 and P_rect_03")
