"""`NAME.html`: the overlay video with a timeline of its tracks. It needs no server."""

from collections import Counter
from collections.abc import Callable, Mapping
from html import escape
from urllib.parse import quote

from mmgvps.io.track_lines import Life
from mmgvps.structures.label_space import distinct_colour

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{name}</title>
<style>
body {{ font: 14px system-ui, sans-serif; margin: 1em auto; max-width: 1100px; padding: 0 1em }}
video {{ width: 100%; max-height: 55vh; background: black }}
td, th {{ padding: 0 1.5em 0 0; text-align: left }}
#timeline {{ max-height: 35vh; overflow-y: auto; margin-top: 1em }}
.row {{ display: flex; content-visibility: auto; contain-intrinsic-size: auto 20px }}
.row > span {{ width: 11em; flex: none; overflow: hidden; white-space: nowrap }}
.lane {{ flex: 1; position: relative; height: 20px; cursor: pointer;
  background: linear-gradient(#d00 0 0) var(--now, 0%) / 2px no-repeat #eee }}
.lane button {{ position: absolute; top: 3px; height: 14px; min-width: 4px; padding: 0;
  border: 1px solid #0006; cursor: pointer }}
</style>
<h1>{name}</h1>
<video controls preload="metadata" src="{video}"></video>
<table id="counts"><tr><th>Class<th>Tracks{counts}</table>
<div id="timeline" data-seconds="{seconds}">{rows}</div>
<script>
const video = document.querySelector("video"), timeline = document.getElementById("timeline");
const seconds = Number(timeline.dataset.seconds);
timeline.addEventListener("click", ({{ target, offsetX }}) => {{
  if (target.dataset.time) video.currentTime = Number(target.dataset.time);
  else if (target.className === "lane") video.currentTime = offsetX / target.clientWidth * seconds;
}});
video.addEventListener("timeupdate", () =>
  timeline.style.setProperty("--now", 100 * video.currentTime / seconds + "%"));
</script></html>
"""


def track_page(
    name: str, lives: Mapping[int, Life], seconds: float, shown_at: Callable[..., float]
) -> str:
    """`shown_at` gives the second of the video at which a moment of a `Life` is shown."""
    counts, rows = Counter(life.kind[1] for life in lives.values()), []
    for id_, life in lives.items():
        title = escape(f"{life.kind[1]} {id_}")
        first, last = shown_at(*life.first), shown_at(*life.last)
        place = f"left:{first / seconds:.3%};width:{(last - first) / seconds:.3%}"
        rows.append(
            f'\n<div class="row"><span>{title}</span><div class="lane"><button '
            f'data-time="{first + 0.001:.4f}" title="{title}, {first:.1f} to {last:.1f} s" '
            f'style="{place};background:rgb{distinct_colour(id_)}"></button></div></div>'
        )
    return _PAGE.format(
        name=escape(name),
        video="./" + quote(f"{name}.mp4", errors="surrogateescape"),
        counts="".join(
            f"<tr><td>{escape(kind)}<td>{count}" for kind, count in counts.most_common()
        ),
        seconds=seconds,
        rows="".join(rows),
    )
