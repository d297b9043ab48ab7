import random

import pytest

from mmgvps.errors import InputError
from mmgvps.io.frame_order import in_time_order

IN_ORDER = {
    "counts": ["1", "2", "10"],
    "nanoseconds": ["999999999999", "1000000000000", "1403636579763555584"],
    "seconds of varying length": [
        "1305031102.075",
        "1305031102.175304",
        "1305031102.2",
        "1305031103",
    ],
    "a prefix and a unit": ["cam0_9.95s", "cam0_10.0s", "cam0_10.05s", "cam0_10.1s"],
    "a decimal comma": ["0,25", "0,5", "1,0"],
    "an exponent": ["5e-05", "0.001", "9.5e+02", "1.0e+03"],
    "a second count after a dot": ["1.9", "1.10", "1.11", "2.1"],
    "seconds and nanoseconds": ["17_5", "17_175304", "18_0"],
    "ISO, whose whole seconds lack a fraction": [
        "2024-01-05T09:59:59.25",
        "2024-01-05T09:59:59.5",
        "2024-01-05T10:00:00",
        "2024-01-05T10:00:00.1",
    ],
    "compact": ["IMG_20240105_235959.75", "IMG_20240105_235959.8", "IMG_20240106_000000"],
    "zones": ["2024-10-27T02-59-59+0200", "2024-10-27T02-00-00+0100"],
    "twelve hours": [
        "Shot 2024-01-05 at 12.30.00 AM",
        "Shot 2024-01-05 at 11.59.59 AM",
        "Shot 2024-01-05 at 12.00.00 PM",
        "Shot 2024-01-05 at 1.00.00 PM",
    ],
    "day first": ["31-01-2024_23-59-59", "01-02-2024_00-00-00"],
    "month first": ["12-31-2023 23.59.59", "01-01-2024 00.00.00"],
    "month names": ["31Mar2024_23h59m59s", "01Apr2024_00h00m00s"],
    "a count within the second": ["2024-01-05_10-00-00_9", "2024-01-05_10-00-00_10"],
    "Cityscapes": ["ulm_000000_000019_leftImg8bit", "ulm_000001_000009_leftImg8bit"],
}


@pytest.mark.parametrize("kind", IN_ORDER)
def test_names_run_in_time_order(kind):
    names = IN_ORDER[kind]
    assert in_time_order(names[::-1]) == names
    assert in_time_order(random.Random(0).sample(names, len(names))) == names


def test_an_order_that_depends_on_the_country_is_refused():
    with pytest.raises(InputError, match="day or the month"):
        in_time_order(["01-02-2024_10-00-00", "02-01-2024_10-00-00"])
