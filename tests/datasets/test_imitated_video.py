import cv2
import numpy as np
import torch

from mmgvps.datasets.imitated_video import DepthHoles, MovedPair
from mmgvps.geometry.warping import warp_features


def test_the_flow_of_a_moved_pair_brings_the_previous_frame_back():
    np.random.seed(0)
    image = cv2.resize(np.random.randint(0, 256, (12, 16, 3), np.uint8), (128, 96))
    for _ in range(5):
        clip = MovedPair(shift=3, error=0)({"img": image})
        previous, flow = (
            torch.from_numpy(x).float().permute(2, 0, 1)[None]
            for x in (clip["prev_img"], clip["flow"].vectors)
        )
        back = warp_features(previous, flow, clip["flow"].direction)[0].permute(1, 2, 0).numpy()
        assert np.abs(back - image)[16:-16, 16:-16].mean() < 1.5
        assert cv2.absdiff(clip["prev_img"], image).mean() > 4 and clip["position"] == 1


def test_holes_only_remove_depth_and_a_still_has_none():
    np.random.seed(0)
    image, depth = np.zeros((64, 128, 3), np.uint8), np.full((64, 128), 7, np.float32)
    maps = np.stack([DepthHoles(1)({"img": image, "depth": depth})["depth"] for _ in range(40)])
    assert set(np.unique(maps)) == {0, 7} and 0.3 < (maps == 0).mean() < 0.7 and depth.all()
    still = DepthHoles()({"img": image, "prev_img": image})
    assert still["prev_depth"].shape == (64, 128) and not still["depth"].any()
