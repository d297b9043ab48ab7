from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from support import trees

from mmgvps.apis.recording import Recording
from mmgvps.errors import InputError
from mmgvps.io.images import image_size
from mmgvps.io.video import Footage
from mmgvps.io.video_writer import VideoWriter


def encode(path, count=30, options=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 25, {"bf": "0"}, width=128, height=64)
        for i in range(count):
            frame = av.VideoFrame.from_ndarray(np.roll(trees.shots()[0].left, 3 * i, 1), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def times(path):
    return [frame.time for frame in Footage(path)]


def pixels(path):
    return [frame.image() for frame in Footage(path)]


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


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda image: np.rot90(image, 2)),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda image: image.swapaxes(0, 1)),
    ],
)
def test_the_display_matrix_is_applied(tmp_path, matrix, shown):
    plain = encode(tmp_path / "plain.mp4", 2)
    content = bytearray(plain.read_bytes())
    start = content.index(b"tkhd") + 44
    content[start : start + 20] = (np.insert(matrix, 2, 0) << 16).astype(">i4").tobytes()
    (tmp_path / "phone.mp4").write_bytes(content)
    assert np.array_equal(pixels(tmp_path / "phone.mp4")[0], shown(pixels(plain)[0]))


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
        for frame in Footage(path):
            done.append(frame.name)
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
        assert (stream.codec.name, stream.pix_fmt) == ("h264", "yuv420p")
    assert times(tmp_path / "a.mp4") == pytest.approx([0, 1 / 29.97, 2 / 29.97], abs=1e-4)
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
    assert pixels(tmp_path / "a.mp4")[0][9, 9].tolist() == pytest.approx([60, 40, 200], abs=4)


def stamped(path, ticks, codec="libx264", rate=10, aspect=None, **settings):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, width=128, height=64, **settings)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for i, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(np.roll(trees.shots()[0].left, 3 * i, 1), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv"])
def test_times_are_the_files_own(tmp_path, suffix):
    path = stamped(tmp_path / f"a.{suffix}", [0, 1, 2, 12, 13, 14])
    assert times(path) == pytest.approx([0, 0.1, 0.2, 1.2, 1.3, 1.4], abs=1e-3)


@pytest.mark.parametrize("suffix", ["h264", "avi"])
def test_a_stream_without_stamps_for_showing_has_its_own_rate(tmp_path, suffix):
    assert times(stamped(tmp_path / f"a.{suffix}", range(8))) == pytest.approx(np.arange(8) / 10)


def test_a_stream_without_a_rate_has_no_times(tmp_path):
    path = stamped(tmp_path / "a.mjpeg", range(3), "mjpeg", pix_fmt="yuvj420p")
    assert times(path) == [None] * 3 and Footage(path).fps is None


def test_time_goes_on_where_two_recordings_are_joined(tmp_path):
    (tmp_path / "b.ts").write_bytes(2 * stamped(tmp_path / "a.ts", range(4)).read_bytes())
    assert times(tmp_path / "b.ts") == pytest.approx(np.arange(8) / 10)


def test_oblong_pixels_are_shown_square(tmp_path):
    path = stamped(tmp_path / "a.mp4", range(2), aspect=Fraction(3, 2))
    assert pixels(path)[0].shape == (64, 192, 3)


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    with av.open(str(encode(tmp_path / "a.mp4"))) as whole, av.open(tmp_path / "b.mp4", "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in list(whole.demux())[:-1]:  # as a lossless trim between key frames does
            packet.pts = packet.dts = packet.pts - 10 * packet.duration
            packet.stream = stream
            cut.mux(packet)
    assert Footage(tmp_path / "b.mp4").length == 30
    assert np.array_equal(pixels(tmp_path / "b.mp4"), pixels(tmp_path / "a.mp4")[10:])
    assert times(tmp_path / "b.mp4")[:2] == pytest.approx([0, 0.04])
    assert len(list(Recording(tmp_path / "b.mp4", encode(tmp_path / "right.mp4", 20)))) == 20


def test_a_damaged_packet_does_not_end_the_video(tmp_path, caplog):
    path = encode(tmp_path / "a.mp4")
    with av.open(str(path)) as container:
        start = list(container.demux())[15].pos
    content = bytearray(path.read_bytes())
    content[start : start + 8] = b"\xff" * 8
    path.write_bytes(content)
    assert times(path) == pytest.approx(np.delete(np.arange(30), 15) / 25)
    assert "a.mp4: is damaged" in caplog.text and "1 lost" in caplog.text
    with pytest.raises(InputError, match=r"a\.mp4: lost a frame"):
        list(Recording(path, encode(tmp_path / "right.mp4")))


@pytest.mark.parametrize("suffix", ["tif", "png", "webp", "gif"])
def test_a_still_format_gives_all_its_frames(tmp_path, suffix):
    first, *others = (Image.new("RGB", (32, 16), (value, 0, 0)) for value in (50, 100, 150))
    options = {"duration": [100, 300, 100], "lossless": True}
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=others, **options)
    assert [image[0, 0, 2] for image in pixels(tmp_path / f"a.{suffix}")] == [50, 100, 150]
    expected = [None] * 3 if suffix == "tif" else pytest.approx([0, 0.1, 0.4])
    assert times(tmp_path / f"a.{suffix}") == expected
    if suffix != "gif":
        with pytest.raises(InputError, match="holds 3 frames"):
            pixels(tmp_path)


def test_text_is_no_video(tmp_path):
    with pytest.raises(InputError, match=r"notes\.txt: is text"):
        Footage(trees.save(tmp_path / "notes.txt", "a line of notes\n" * 500))


def test_twelve_bits_in_sixteen_need_to_be_stated(tmp_path):
    grey = trees.shots()[0].left[..., 0]
    path = trees.save(tmp_path / "a.png", grey.astype(np.uint16) << 4, np.uint16)
    with pytest.raises(InputError, match=r"a\.png: .*uses 12 .*--bits"):
        pixels(path)
    (frame,) = Footage(path, bits=12)
    assert np.array_equal(frame.image()[..., 0], grey)
    with pytest.raises(InputError, match="uses 12"):
        next(iter(Footage(path, bits=10))).image()


def test_a_dark_frame_may_follow_one_that_used_all_bits(tmp_path):
    for name, value in (("1", 65535), ("2", 512)):
        trees.save(tmp_path / f"{name}.png", np.full((4, 4), value), np.uint16)
    assert [image.max() for image in pixels(tmp_path)] == [255, 2]


def test_the_overlay_is_shrunk_to_what_the_encoder_takes(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4", 10)
    writer.write(np.zeros((20, 17000, 3), np.uint8))
    writer.close()
    assert pixels(tmp_path / "a.mp4")[0].shape[:2] == (20, 16384)


def test_the_real_awkward_files(data, caplog):
    cases = data / "cases"
    assert times(cases / "variable_rate.mp4") == pytest.approx([0, 0.1, 0.2, 1.2, 1.3, 1.4])
    assert len(pixels(cases / "lost_packet.ts")) == 12 and "is damaged" in caplog.text
    assert len(pixels(cases / "three_pages.tif")) == 3
    (frame,) = Footage(cases / "twelve_bit.png", 12)
    assert np.array_equal(frame.image(), pixels(cases / "eight_bit.png")[0])
