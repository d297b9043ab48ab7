"""A frame's result in 3D: as a point cloud, and in a Rerun recording."""

from pathlib import Path

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.geometry.rectification import rectifier_of
from mmgvps.io.files import write_bytes
from mmgvps.structures.label_space import distinct_colour
from mmgvps.structures.panoptic import resize_labels
from mmgvps.structures.result import FrameResult
from mmgvps.visualization.overlay import colour_segments

REACH = 80.0  # metres; stereo tells little of what is further
_PROPERTIES = {"x y z": "float", "red green blue class": "uchar", "track": "uint"}
_VERTEX = np.dtype([("place", "<f4", 3), ("colour", "u1", 3), ("class", "u1"), ("track", "<u4")])


def point_cloud(result: FrameResult, image: np.ndarray, stride: int = 1) -> np.ndarray:
    """A vertex for each pixel with depth at the size that the network saw, in the camera's axes."""
    seen = result.seen
    if not (seen and seen.camera and result.depth is not None):
        return np.zeros(0, _VERTEX)
    shape, grid = seen.image.shape[:2], np.s_[::stride, ::stride]
    maps = (result.depth, image, result.classes, result.track_ids)
    depth, colours, classes, tracks = (resize_labels(each, shape)[grid] for each in maps)
    known = (depth > 0) & (depth <= REACH)
    rays = rectifier_of(seen.camera, shape).own_rays[grid][known]
    vertices = np.empty(len(rays), _VERTEX)
    vertices["place"] = rays * (depth[known] / rays[:, 2])[:, None]
    vertices["colour"] = colours[known][:, ::-1]
    vertices["class"], vertices["track"] = classes[known], tracks[known]
    return vertices


def write_ply(path: Path, result: FrameResult) -> None:
    vertices = point_cloud(result, result.image)
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    lines += [f"property {kind} {n}" for names, kind in _PROPERTIES.items() for n in names.split()]
    write_bytes(path, "\n".join([*lines, "end_header\n"]).encode() + vertices.tobytes())


class RerunFile:
    """The overlay, the camera's path, the points and the tracks, for Rerun's viewer."""

    def __init__(self, path: Path) -> None:
        try:
            import rerun
        except ImportError as error:
            raise InputError('a Rerun recording needs pip install "mmgvps[rerun]"') from error
        self.rerun, self.stream = rerun, rerun.RecordingStream("mmgvps")
        self.stream.save(path)
        self.stream.log("world", rerun.ViewCoordinates.RDF, static=True)
        self.last: tuple[float, ...] | None = None

    def write(self, result: FrameResult, picture: np.ndarray) -> None:
        rerun, log, pose = self.rerun, self.stream.log, result.camera
        self.stream.set_time("frame", sequence=result.index)
        if result.time is not None:
            self.stream.set_time("time", duration=result.time)
        jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
        log("overlay", rerun.EncodedImage(contents=jpeg, media_type="image/jpeg"))
        if pose:
            log("world/camera", rerun.Transform3D(translation=pose.position, mat3x3=pose.rotation))
            log("world/path", rerun.Points3D([pose.position], radii=0.2))
        vertices = point_cloud(result, colour_segments(result.segments, result.space), stride=3)
        log("world/camera/points", rerun.Points3D(vertices["place"], colors=vertices["colour"]))
        placed = [track for track in result.tracks if track.position]
        boxes = rerun.Boxes3D(
            centers=np.reshape([track.position for track in placed], (-1, 3)),
            sizes=np.reshape([track.size or (0.5,) * 3 for track in placed], (-1, 3)),
            colors=np.array([distinct_colour(track.id) for track in placed], np.uint8).reshape(
                -1, 3
            ),
            labels=[f"{track.class_name} {track.id}" for track in placed],
        )
        log("world/camera/tracks", boxes)

    def close(self) -> None:
        self.stream.disconnect()
