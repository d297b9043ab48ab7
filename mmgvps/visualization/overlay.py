"""A frame with its result drawn over it."""

from functools import lru_cache

import cv2
import numpy as np

from mmgvps.structures.label_space import LabelSpace, distinct_colour
from mmgvps.structures.panoptic import VOID, Runs, classes_of, tracks_of

FONT = cv2.FONT_HERSHEY_SIMPLEX
LEGEND_SHARE = 0.15  # of the height, at most


def colour_segments(segments: Runs, space: LabelSpace) -> np.ndarray:
    """BGR [H, W, 3]: stuff in its class's colour, each track in a steady one, void black."""
    values, rows = np.unique(segments.values, return_inverse=True)
    palette = {category.id: category.colour for category in space.categories} | {VOID: (0, 0, 0)}
    pairs = zip(classes_of(values).tolist(), tracks_of(values).tolist(), strict=True)
    colours = [distinct_colour(track) if track else palette[id_] for id_, track in pairs]
    return segments.map(lambda _: np.array(colours, np.uint8)[rows, ::-1]).dense()


def draw_segments(
    image: np.ndarray, segments: Runs, space: LabelSpace, names: bool = False
) -> np.ndarray:
    """Tint the frame, then outline, number and maybe name each track. Void stays as it is."""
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
    for value, _, track, _, (x, y, right, _) in objects:
        named = (
            names and right - x > 60 * scale
        )  # or the names of far things would cover each other
        y, text = max(y - 3, round(25 * scale)), f"{space.name_of(value)} " * named + str(track)
        for corner, grey in (((x + 1, y + 1), 0), ((x, y), 255)):
            cv2.putText(canvas, text, corner, FONT, scale, (grey,) * 3, 1, cv2.LINE_AA)
    return canvas


@lru_cache(4)
def _legend(stuff: tuple[tuple[str, tuple[int, ...]], ...], height: int, width: int) -> np.ndarray:
    """A strip with as many of the names and colours as fit."""
    scale = max(height / 1500, 0.33)
    line = round(40 * scale)
    strip = np.zeros((int(LEGEND_SHARE * height) // line * line, width, 3), np.uint8)
    x = y = right = 0
    for name, colour in stuff if len(strip) else ():
        length = cv2.getTextSize(name, FONT, scale, 1)[0][0] + 3 * line // 2
        x, y = (0, y + line) if x and x + length > width else (x, y)
        cv2.rectangle(strip, (x + 2, y + 2), (x + line - 3, y + line - 3), colour[::-1], -1)
        cv2.putText(
            strip, name, (x + line, y + line * 3 // 4), FONT, scale, (255,) * 3, 1, cv2.LINE_AA
        )
        x += length
        right = max(right, x)
    return strip[: y + line, :right]


def draw_legend(picture: np.ndarray, space: LabelSpace) -> np.ndarray:
    """Put the colours of stuff into the picture's lower left corner. Things have their names."""
    stuff = tuple((c.name, c.colour) for c in space.categories if not c.is_thing)
    if (strip := _legend(stuff, *picture.shape[:2])).size:
        picture[-len(strip) :, : strip.shape[1]] = strip
    return picture
