"""Videos of the synthetic street, as encoders write them."""

import av

from mmgvps.datasets.readers.synthetic import SyntheticStreet


def street_frames(count):
    """BGR; ten frames, played forward and backward."""
    images = [frame.image() for frame in SyntheticStreet("test", 1, 10).videos()[0].frames]
    images += images[-2:0:-1]
    return [images[i % len(images)] for i in range(count)]


def encode(target, count, format=None, codec="libx264", after_each=None, **options):
    """At 25 frames a second."""
    flushed = {"flush_packets": "1"}
    with av.open(target if format else str(target), "w", format, flushed) as container:
        stream = container.add_stream(codec, 25, options, width=384, height=192)
        for image in street_frames(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            if after_each:
                after_each()
        container.mux(stream.encode())
    return target


def shown(path):
    """The time and the pixels of each frame."""
    with av.open(str(path)) as container:
        return [(round(f.time, 3), f.to_ndarray(format="bgr24")) for f in container.decode(video=0)]
