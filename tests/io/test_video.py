import av
import numpy as np
import pytest
from PIL import Image
from support import trees

from mmgvps.errors import InputError
from mmgvps.io.images import image_size
from mmgvps.io.video import Footage, VideoWriter


def encode(path, count=30, options=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 25, {"bf": "0"}, width=128, height=64)
        for i in range(count):
            frame = av.VideoFrame.from_ndarray(np.roll(trees.shots()[0].left, 3 * i, 1), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def pixels(path):
    return [source() for _, source in Footage(path)]


def test_frames_come_in_natural_order_without_strays(tmp_path):
    for name in ("10.png", "2.JPG", "1.png"):
        trees.save(tmp_path / name, trees.shots()[0].left)
    for name in (".DS_Store", "._1.png", "Thumbs.db"):
        trees.save(tmp_path / name, "x")
    assert Footage(tmp_path).names == ["1", "2", "10"]


def test_grey_rgba_and_16_bit_frames_equal_the_plain_one(tmp_path):
    grey = trees.shots()[0].left[..., 0]
    folder = tmp_path / "my vidéo"
    trees.save(folder / "1.png", grey)
    trees.save(folder / "2.png", np.dstack([grey, grey, grey, np.full_like(grey, 255)]))
    trees.save(folder / "3.png", grey.astype(np.uint16) * 257, np.uint16)
    assert np.array_equal(pixels(folder), [np.dstack([grey] * 3)] * 3)


def test_a_rotation_tag_is_applied(tmp_path):
    plain = encode(tmp_path / "plain.mp4", 2)
    content = bytearray(plain.read_bytes())
    matrix = content.index(b"tkhd") + 44  # as a phone held upright writes it: 90 degrees clockwise
    content[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    (tmp_path / "phone.mp4").write_bytes(content)
    assert np.array_equal(pixels(tmp_path / "phone.mp4")[0], np.rot90(pixels(plain)[0], -1))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
@pytest.mark.parametrize("extra", [0, 7])
def test_a_cut_video_gives_its_frames_and_then_an_error(tmp_path, suffix, extra):
    path = encode(
        tmp_path / f"a.{suffix}", options={"movflags": "faststart"} if suffix == "mp4" else None
    )
    assert len(pixels(path)) == 30
    with av.open(str(path)) as container:
        cut = list(container.demux())[15].pos + extra
    path.write_bytes(path.read_bytes()[:cut])
    done = []
    with pytest.raises(InputError, match=rf"a\.{suffix}: .*(cut short|corrupt)"):
        for name, _ in Footage(path):
            done.append(name)
    assert 10 <= len(done) <= 16


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_cut_image_is_refused(tmp_path, suffix):
    path = trees.save(tmp_path / f"a.{suffix}", trees.shots()[0].left)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"a\.{suffix}: .*corrupt"):
        pixels(path)


def test_a_huge_image_is_refused(tmp_path):
    Image.new("1", (9000, 8000)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="limit"):
        pixels(tmp_path / "a.png")


def test_the_written_video_is_h264_even_at_odd_sizes(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4", 30000 / 1001)
    for _ in range(3):
        writer.write(np.full((47, 65, 3), (200, 90, 30), np.uint8))
    writer.close()
    with av.open(str(tmp_path / "a.mp4")) as container:
        stream = container.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.frames) == ("h264", "yuv420p", 3)
        assert float(stream.average_rate) == pytest.approx(29.97, abs=0.01)
    assert pixels(tmp_path / "a.mp4")[2].mean((0, 1)) == pytest.approx((200, 90, 30), abs=4)


def test_a_photos_orientation_tag_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(trees.shots()[0].left).save(tmp_path / "a.jpg", exif=exif)
    assert pixels(tmp_path / "a.jpg")[0].shape[:2] == image_size(tmp_path / "a.jpg") == (128, 64)


@pytest.mark.parametrize(("matrix", "yuv"), [(1, (81, 120, 197)), (6, (93, 113, 197))])
def test_a_videos_colour_matrix_is_applied(tmp_path, matrix, yuv):
    """Both are RGB (200, 40, 60): in BT.709, as HD cameras record it, and in BT.601."""
    planes = np.repeat(np.uint8(yuv), [4096, 1024, 1024]).reshape(96, 64)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10, width=64, height=64, pix_fmt="yuv420p")
        stream.codec_context.colorspace = matrix
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    ((_, pixels),) = Footage(tmp_path / "a.mp4")
    assert pixels()[9, 9].tolist() == pytest.approx([60, 40, 200], abs=4)
