"""The synthetic street as rigs see it, and its true metres."""

from functools import cache

import cv2
import numpy as np

from mmgvps.datasets.synthetic.render import View, street_camera
from mmgvps.datasets.synthetic.scene import make_scene
from mmgvps.structures.camera import Lens
from mmgvps.structures.panoptic import tracks_of

SIZE = (288, 576)
CAMERA = street_camera(SIZE)
PINHOLE = Lens((CAMERA.focal,) * 2, CAMERA.centre).matrix
SCENE = make_scene([0, 2, 0], 1.0)


class Moment:
    def __init__(self, time):
        view = View(SCENE, time, SIZE)
        self.left, self.right = view.image(), View(SCENE, time, SIZE, right=True).image()
        self.depth, self.tracks = view.depth(), view.segments().map(tracks_of).dense()
        self.time, self.position, self.turn = time, view.position, view.turn

    def velocity(self, track):
        """Over the ground, in the world's axes."""
        return SCENE.solids["velocity"][tracks_of(SCENE.solids["segment"]) == track][0]


@cache
def moment(tenths):
    return Moment(tenths / 10)


def turned(image, *degrees):
    """As a camera sees it that is turned about its x, y and z."""
    turn = cv2.Rodrigues(np.radians(np.array(degrees, float)))[0]
    warp = PINHOLE @ turn @ np.linalg.inv(PINHOLE)
    return cv2.warpPerspective(image, warp, SIZE[::-1], borderMode=cv2.BORDER_REPLICATE)


def raw(image, lens, interpolation=cv2.INTER_CUBIC):
    """What `lens` sees, given the rectified view."""
    grid = np.indices(SIZE[::-1], np.float32).T.reshape(-1, 1, 2)
    terms = {"R": np.reshape(lens.rotation, (3, 3)), "P": PINHOLE}
    module = cv2.fisheye if lens.fisheye else cv2
    sources = module.undistortPoints(grid, lens.matrix, np.array(lens.distortion), **terms)
    sources = sources.reshape(*SIZE, 2)
    return cv2.remap(image, sources, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def lenses(fisheye=False):
    turns = [cv2.Rodrigues(np.radians(a))[0].ravel() for a in ([0.6, 1.5, -0.4], [-0.5, -0.8, 0.7])]
    distortion = (0.1, 0.02, 0, 0) if fisheye else (-0.2, 0.05, 0.001, -0.001, 0)
    return (
        Lens((520.0, 516.0), (283.0, 146.0), distortion, tuple(turns[0].tolist()), fisheye),
        Lens((526.0, 523.0), (294.0, 140.0), distortion, tuple(turns[1].tolist()), fisheye),
    )
