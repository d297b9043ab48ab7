"""Many labelled frames in one picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import VOID, Runs, classes_of, resize_labels
from mmgvps.structures.video import StoredFrame
from mmgvps.visualization.overlay import draw_segments

WIDTH, COLUMNS, MOST = 480, 4, 24


def _tile(video: str, frame: StoredFrame, space: LabelSpace, height: int) -> np.ndarray:
    assert frame.image and frame.truth
    image = cv2.resize(frame.image(), (WIDTH, height), interpolation=cv2.INTER_AREA)
    labels = resize_labels(frame.truth().map(space.conform).dense(), image.shape)
    tile = draw_segments(image, Runs.of(labels), space)
    stripes = np.add(*np.indices(labels.shape)) % 8 == 0
    tile[stripes & (classes_of(labels) == VOID)] = 255
    caption = video if video == frame.name else f"{video}/{frame.name}"
    tile = cv2.copyMakeBorder(tile, 18, 0, 1, 1, cv2.BORDER_CONSTANT)
    return cv2.putText(tile, caption, (4, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))


def contact_sheet(frames: Sequence[tuple[str, StoredFrame]], space: LabelSpace) -> np.ndarray:
    """Evenly chosen frames, each given with its video's name. Void is hatched."""
    chosen = [frames[i] for i in np.unique(np.linspace(0, len(frames) - 1, MOST).astype(int))]
    assert chosen[0][1].truth
    rows, columns = chosen[0][1].truth().shape
    height = int(np.clip(WIDTH * rows / columns, WIDTH / 4, WIDTH))
    tiles = [_tile(video, frame, space, height) for video, frame in chosen]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % COLUMNS)
    return np.vstack([np.hstack(tiles[i : i + COLUMNS]) for i in range(0, len(tiles), COLUMNS)])
