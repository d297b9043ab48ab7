"""A frame with its result drawn over it."""

import cv2
import numpy as np

from mmgvps.structures.label_space import LabelSpace, distinct_colour
from mmgvps.structures.panoptic import VOID, Runs, classes_of, tracks_of


def colour_segments(segments: Runs, space: LabelSpace) -> np.ndarray:
    """BGR [H, W, 3]: stuff in its class's colour, each track in a steady one, void black."""
    values, rows = np.unique(segments.values, return_inverse=True)
    palette = {category.id: category.colour for category in space.categories} | {VOID: (0, 0, 0)}
    pairs = zip(classes_of(values).tolist(), tracks_of(values).tolist(), strict=True)
    colours = [distinct_colour(track) if track else palette[id_] for id_, track in pairs]
    return segments.map(lambda _: np.array(colours, np.uint8)[rows, ::-1]).dense()


def draw_segments(image: np.ndarray, segments: Runs, space: LabelSpace) -> np.ndarray:
    """Tint the frame, then outline and number each track. Void pixels stay as they are."""
    canvas = cv2.addWeighted(image, 0.5, colour_segments(segments, space), 0.5, 0)
    void = segments.map(lambda values: classes_of(values) == VOID).dense()
    cv2.copyTo(image, void.view(np.uint8), canvas)
    scale, pixels = max(canvas.shape[0] / 1100, 0.35), segments.dense()
    objects = segments.objects()
    for value, _, track, _, (x1, y1, x2, y2) in objects:
        mask = (pixels[y1:y2, x1:x2] == value).view(np.uint8)
        outlines, _ = cv2.findContours(
            mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(x1, y1)
        )
        colour = distinct_colour(track)[::-1]
        cv2.drawContours(canvas, outlines, -1, colour, max(round(scale), 1))
    for _, _, track, _, (x, y, _, _) in objects:
        y, font = max(y - 3, round(25 * scale)), cv2.FONT_HERSHEY_SIMPLEX
        for corner, grey in (((x + 1, y + 1), 0), ((x, y), 255)):
            cv2.putText(canvas, str(track), corner, font, scale, (grey,) * 3, 1, cv2.LINE_AA)
    return canvas
