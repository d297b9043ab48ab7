"""The colours that a thing shows, which tell it from others after an occlusion."""

import numpy as np

from mmgvps.structures.panoptic import Runs

SAMPLES = 162  # pixels of each thing
BANDS = 3  # of a thing's height, such as head, coat and legs
# Of brightness, redness and blueness: the edges of their bins. The last two are relative to the
# brightness, so that a shadow changes them little.
EDGES = ((25, 60, 130), (-0.08, 0.0, 0.08), (-0.08, 0.0, 0.08))
MIX = np.array([[1, 1, 1], [0, -3, 3], [3, -1.5, -1.5]], np.float32).T / 3  # from BGR
BINS = BANDS * 4 ** len(EDGES)


def _spread(instances: Runs, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns [count, SAMPLES], spread evenly over each thing from its top down."""
    order = np.argsort(instances.values, kind="stable")
    lengths = instances.lengths[order]
    areas = np.bincount(instances.values[order], lengths, count + 1)
    steps = np.arange(SAMPLES)
    shares = (steps + (steps * 0.618 + 0.5) % 1) / SAMPLES  # even ones could all hit one column
    places = (areas.cumsum()[:-1, None] + areas[1:, None] * shares).astype(int)
    ends = lengths.cumsum()
    places = places.clip(max=ends[-1] - 1)  # a thing may have lost all its pixels
    runs = np.searchsorted(ends, places, "right")
    return np.divmod(
        instances.starts[order[runs]] + places - (ends - lengths)[runs], instances.shape[1]
    )


def colours(image: np.ndarray, instances: Runs, count: int) -> np.ndarray:
    """Unit vectors [N, BINS], whose products are the Bhattacharyya coefficients of histograms."""
    light, red, blue = np.moveaxis(image[_spread(instances, count)] @ MIX, 2, 0)
    bins = np.arange(len(light))[:, None] * BANDS + np.arange(SAMPLES) * BANDS // SAMPLES
    for values, edges in zip((light, red / (light + 20), blue / (light + 20)), EDGES, strict=True):
        bins = 4 * bins + np.searchsorted(edges, values)
    return np.sqrt(np.bincount(bins.ravel(), minlength=len(light) * BINS) / SAMPLES).reshape(
        -1, BINS
    )
