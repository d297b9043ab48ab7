"""Depth, disparity and flow that the user computed, in folders of files named after the frames."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from mmgvps.errors import InputError
from mmgvps.io.fields import disparity_as_depth, field_finder, nearest_depth, read_depth, read_flow
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Direction
from mmgvps.structures.video import Source, StoredFrame

# Metres within which a street scene has its nearest tenth, for arrays and for PNGs. Millimetres in
# a PNG would put it four times too far.
NEAREST = (100.0, 12.0)


@dataclass
class GivenGeometry:
    """Each folder holds the files themselves, or a subfolder of them per video.

    A flow file is named after the frame on whose grid it lies: the earlier one for forward flow and
    the later one for backward flow. `depth_unit` is in metres.
    """

    depth: str | Path | None = None
    disparity: str | Path | None = None
    flow: str | Path | None = None
    flow_direction: Direction = "forward"
    depth_unit: float | None = None
    _finders: dict[Path, Callable[[str], Path]] = field(default_factory=dict, init=False)
    _owners: dict[Path, str] = field(default_factory=dict, init=False)

    def _find(self, folder: str | Path, video: str, frame: StoredFrame) -> Path:
        folder = Path(folder, video) if Path(folder, video).is_dir() else Path(folder)
        if folder not in self._finders:
            self._finders[folder] = field_finder(folder)
        path = self._finders[folder](frame.name)
        if (other := self._owners.setdefault(path, video)) != video:
            raise InputError(f"{path}: fits both {other} and {video}; give each video a subfolder")
        return path

    def check_unit(self, frame: StoredFrame, camera: Camera | None = None) -> None:
        """Refuse depth files of no stated unit, unless the default one fits an attached `frame`."""
        if self.depth and frame.depth and not self.depth_unit and Path(frame.depth.path).is_file():
            nearest, is_png = nearest_depth(frame.depth()), Path(frame.depth.path).suffix == ".png"
            # A camera without a baseline measures depth itself, and none writes KITTI's encoding.
            if nearest > NEAREST[is_png] or (is_png and camera and not camera.baseline):
                raise InputError(
                    f"{frame.depth.path}: cannot tell its unit: read as "
                    f"{'1/256 m' if is_png else 'metres'}, little is nearer than {nearest:.0f} m. "
                    "Give --depth-unit, such as mm"
                )

    def attach(self, video: str, previous: StoredFrame | None, frame: StoredFrame) -> StoredFrame:
        if self.depth:
            read = partial(read_depth, unit=self.depth_unit)
            frame = replace(frame, depth=Source(self._find(self.depth, video, frame), read))
        elif self.disparity:
            if frame.camera is None:
                raise InputError(f"{self.disparity}: disparity needs a calibration to give depth")
            path = self._find(self.disparity, video, frame)
            frame = replace(frame, depth=disparity_as_depth(path, frame.camera))
        if self.flow and previous:
            path = self._find(
                self.flow, video, previous if self.flow_direction == "forward" else frame
            )
            frame = replace(
                frame, flow=Source(path, partial(read_flow, direction=self.flow_direction))
            )
        return frame
