import numpy as np
import pytest
import torch
from support import oracles
from torchvision.models.optical_flow import raft_small

from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.geometry.flow import DIS
from mmgvps.geometry.networks import RAFT, ExportedStereo
from mmgvps.geometry.stereo import SGBM
from mmgvps.geometry.warping import sample, source_pixels, warp_features
from mmgvps.io.fields import read_flow, read_flow_vectors
from mmgvps.io.images import read_image
from mmgvps.structures.flow import Flow

DIRECTIONS = pytest.mark.parametrize("direction", ["forward", "backward"])


def warp(image, flow):
    maps = (torch.from_numpy(a).permute(2, 0, 1)[None].float() for a in (image, flow.vectors))
    return warp_features(*maps, flow.direction)[0].permute(1, 2, 0).numpy()


@DIRECTIONS
def test_warping_equals_moving_each_pixel(direction):
    image = np.random.uniform(1, 2, (9, 11, 1))
    flow = Flow(np.random.randint(-3, 4, (9, 11, 2)).astype(np.float32), direction)
    assert warp(image, flow)[..., 0] == pytest.approx(
        oracles.warp_mask(image[..., 0], flow), abs=1e-5
    )


@DIRECTIONS
def test_the_street_has_exact_flow_and_dis_finds_it(direction):
    before, now = (
        SyntheticStreet(clips=1, frames=2, exact=True, direction=direction).videos()[0].frames
    )
    flow = now.flow()
    sources = source_pixels(flow)
    known = sources < sources.size
    old, new = (frame.image()[..., 1].astype(int) for frame in (before, now))
    assert np.median(abs(old.take(sources[known]) - new[known])) <= 0.3 * np.median(abs(old - new))
    error = np.linalg.norm(
        DIS("medium", direction)(before.image(), now.image()).vectors - flow.vectors, axis=2
    )
    assert np.median(error) < 0.25 * np.median(np.linalg.norm(flow.vectors, axis=2))


def test_the_street_has_exact_depth_and_sgbm_finds_it():
    (frame,) = SyntheticStreet(clips=1, frames=1, exact=True).videos()[0].frames
    exact, matched = frame.depth(), frame.camera().depth(SGBM()(frame.image(), frame.right()))
    both = (exact > 0) & (matched > 0)
    assert both.sum() > 0.85 * (exact > 0).sum()
    assert np.median(np.abs(matched - exact)[both] / exact[both]) < 0.03


def test_the_street_is_seeded_and_objects_come_and_go():
    def tracks(split, seed=0):
        (video,) = SyntheticStreet(split, 1, 8, fps=1.5, size=(64, 128), seed=seed).videos()
        return [frame.truth().dense() >> 8 for frame in video.frames]

    clip = tracks("val")
    assert np.array_equal(clip, tracks("val"))
    assert not np.array_equal(clip, tracks("train"))
    assert not np.array_equal(clip, tracks("val", 1))
    first, last = set(np.unique(clip[0])), set(np.unique(clip[-1]))
    assert first - last and last - first and len(first & last) > 1


@pytest.mark.parametrize("size", [(1, 1), (9, 700), (300, 5)])
def test_estimators_take_any_size(size):
    image = np.random.randint(0, 255, (*size, 3), np.uint8)
    assert DIS()(image, image).shape == (*size, 2)
    assert SGBM()(image, image).shape == size


def test_measured_kitti_flow_is_forward(data):
    first, second = (read_image(data / f"kitti_flow/frame{n}.jpg") for n in (1, 2))
    path = data / "kitti_flow/flow_gt.png"
    vectors = read_flow_vectors(path)
    known = ~np.isnan(vectors[..., 0])
    error = np.linalg.norm(DIS("medium", "forward")(first, second).vectors - vectors, axis=2)[known]
    assert np.median(error) < 0.5 * np.median(np.linalg.norm(vectors[known], axis=1))

    def residual(direction):
        sources = source_pixels(read_flow(path, direction))
        measured = np.append(known, False).take(sources)
        return np.abs(first.reshape(-1, 3)[sources[measured]] - second[measured].astype(int)).mean()

    assert residual("forward") < 0.5 * residual("backward")


def test_sampling_equals_grid_sample():
    features, (x, y) = torch.randn(2, 3, 5, 7), torch.rand(2, 2, 4, 6) * 10 - 2
    grid = torch.stack([(2 * x + 1) / 7 - 1, (2 * y + 1) / 5 - 1], -1)
    expected = torch.nn.functional.grid_sample(features, grid, align_corners=False)
    torch.testing.assert_close(sample(features, x, y).permute(0, 3, 1, 2), expected)


@DIRECTIONS
def test_raft_gets_what_torchvision_documents(tmp_path, direction):
    network = raft_small().eval()
    torch.save(network.state_dict(), tmp_path / "raft.pth")
    images = np.random.randint(0, 255, (2, 128, 136, 3), np.uint8)
    rgb = torch.from_numpy(images[..., ::-1] / 255).permute(0, 3, 1, 2).float().contiguous() * 2 - 1
    with torch.no_grad():
        expected = network(*(rgb if direction == "forward" else rgb.flip(0))[:, None], 2)[-1][0]
    estimator = RAFT(str(tmp_path / "raft.pth"), small=True, iterations=2, direction=direction)
    assert estimator(*images).vectors == pytest.approx(expected.permute(1, 2, 0).numpy(), abs=0.02)
    assert estimator(*images[:, :30, :50]).shape == (30, 50, 2)


class NegativeRed(torch.nn.Module):
    def forward(self, left, right):
        return left.mean(), right[:, :1] - left[:, :1]


@pytest.mark.parametrize("name", ["net.pt2", "net.pt"])
def test_an_exported_stereo_network(tmp_path, name):
    example = (torch.zeros(1, 3, 32, 64), torch.ones(1, 3, 32, 64))
    if name.endswith("2"):
        torch.export.save(torch.export.export(NegativeRed(), example), tmp_path / name)
    else:
        torch.jit.trace(NegativeRed(), example).save(str(tmp_path / name))
    left = np.random.randint(0, 255, (30, 50, 3), np.uint8)
    assert np.array_equal(ExportedStereo(str(tmp_path / name))(left, 0 * left), left[..., 2])
