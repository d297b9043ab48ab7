import cv2
import numpy as np
import pytest
from support import trees

from mmgvps.errors import InputError
from mmgvps.io.fields import read_depth, read_disparity, read_flow, read_flow_vectors

FLOW = np.arange(24, dtype=np.float32).reshape(3, 4, 2) / 4 - 2
DISPARITY = np.arange(12, dtype=np.float32).reshape(3, 4) * 1.5


def pfm(values, order="<"):
    header = f"{'PF' if values.ndim == 3 else 'Pf'}\n4 3\n{-1.0 if order == '<' else 1.0}\n"
    return header.encode() + values[::-1].astype(f"{order}f4").tobytes()


def test_every_flow_format_gives_the_same_vectors(tmp_path):
    cv2.writeOpticalFlow(str(tmp_path / "a.flo"), FLOW)
    np.save(tmp_path / "b.npy", FLOW.astype(np.float16))
    np.save(tmp_path / "c.npy", FLOW.transpose(2, 0, 1)[None])
    (tmp_path / "d.pfm").write_bytes(pfm(np.dstack([FLOW, np.zeros((3, 4))])))
    rgb = np.dstack([FLOW * 64 + 32768, np.ones((3, 4))]).astype(np.uint16)
    cv2.imwrite(str(tmp_path / "e.png"), rgb[..., ::-1])
    for name in ("a.flo", "b.npy", "c.npy", "d.pfm", "e.png"):
        assert np.array_equal(read_flow(tmp_path / name, "forward").vectors, FLOW), name


def test_unknown_flow_is_marked_and_then_zero(tmp_path):
    cv2.writeOpticalFlow(str(tmp_path / "a.flo"), np.full((3, 4, 2), 1e10, np.float32))
    assert np.isnan(read_flow_vectors(tmp_path / "a.flo")).all()
    assert not read_flow(tmp_path / "a.flo", "forward").vectors.any()


def test_every_disparity_format_gives_the_same_values(tmp_path):
    np.save(tmp_path / "a.npy", -DISPARITY[None, None])
    (tmp_path / "b.pfm").write_bytes(pfm(np.where(DISPARITY, DISPARITY, np.inf)))
    (tmp_path / "c.pfm").write_bytes(pfm(-DISPARITY, ">"))
    trees.save(tmp_path / "kitti.png", DISPARITY * 256, np.uint16)
    trees.save(tmp_path / "x_disparity.png", (DISPARITY * 256 + 1) * (DISPARITY > 0), np.uint16)
    for name in ("a.npy", "b.pfm", "c.pfm", "kitti.png", "x_disparity.png"):
        assert np.array_equal(read_disparity(tmp_path / name), DISPARITY), name


def test_depth_that_is_not_finite_is_unknown(tmp_path):
    np.save(tmp_path / "a.npy", [[np.nan, np.inf], [-1, 7.5]])
    assert read_depth(tmp_path / "a.npy").tolist() == [[0, 0], [0, 7.5]]


@pytest.mark.parametrize(
    ("name", "content", "read", "cause"),
    [
        ("a.npy", DISPARITY - 8, read_disparity, "both signs"),
        ("a.npy", -DISPARITY, read_depth, "negative"),
        ("a.npy", FLOW, read_depth, "one value"),
        ("a.npy", DISPARITY, read_flow_vectors, "two values"),
        ("a.npy", b"", read_depth, "No data"),
        ("a.flo", b"PIEH\xff\xff\0\0\xff\xff\0\0", read_flow_vectors, "whole"),
        ("a.pfm", pfm(DISPARITY)[:-9], read_depth, "whole"),
        (
            "a.png",
            cv2.imencode(".png", np.zeros((3, 4), np.uint8))[1].tobytes(),
            read_depth,
            "8 bits",
        ),
    ],
)
def test_a_bad_field_is_named(tmp_path, name, content, read, cause):
    path = tmp_path / name
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(path)
