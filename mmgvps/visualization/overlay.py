"""A frame with its result drawn over it."""

import cv2
import numpy as np

from mmgvps.structures.label_space import LabelSpace, distinct_colour
from mmgvps.structures.panoptic import VOID, Runs, classes_of
from mmgvps.structures.result import FrameResult


def colour_segments(segments: Runs, space: LabelSpace) -> np.ndarray:
    """BGR [H, W, 3]: stuff in its class's colour, each track in a steady one, void black."""
    values, rows = np.unique(segments.values, return_inverse=True)
    palette = {category.id: category.colour for category in space.categories} | {VOID: (0, 0, 0)}
    colours = [distinct_colour(v >> 8) if v >> 8 else palette[v] for v in values.tolist()]
    return segments.map(lambda _: np.array(colours, np.uint8)[rows, ::-1]).dense()


def draw_overlay(result: FrameResult, space: LabelSpace) -> np.ndarray:
    """Tint the frame, then outline and number each track. Void pixels stay as they are."""
    canvas = cv2.addWeighted(result.image, 0.5, colour_segments(result.segments, space), 0.5, 0)
    void = result.segments.map(lambda values: classes_of(values) == VOID).dense()
    cv2.copyTo(result.image, void.view(np.uint8), canvas)
    scale = max(canvas.shape[0] / 1100, 0.35)
    for track in result.tracks:
        x1, y1, x2, y2 = track.box
        mask = (result.track_ids[y1:y2, x1:x2] == track.id).view(np.uint8)
        outlines, _ = cv2.findContours(
            mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(x1, y1)
        )
        cv2.drawContours(
            canvas, outlines, -1, distinct_colour(track.id)[::-1], max(round(scale), 1)
        )
    for track in result.tracks:
        x, y = track.box[0], max(track.box[1] - 3, round(25 * scale))
        for corner, grey in (((x + 1, y + 1), 0), ((x, y), 255)):
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(canvas, str(track.id), corner, font, scale, (grey,) * 3, 1, cv2.LINE_AA)
    return canvas
