"""Finding each labelled frame's prediction in a folder of any of the result formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from mmgvps.errors import InputError
from mmgvps.io.coco import read_panoptic_json, segments_source
from mmgvps.io.fields import frame_key
from mmgvps.io.files import blaming, entries, files_by_stem, require_files, some, subfolders
from mmgvps.io.label_maps import read_step
from mmgvps.io.mots import MotsText, mots_number, read_mots_png
from mmgvps.io.results import submission_name
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.video import Source, Video

Key = tuple[str, str]  # video and frame


@dataclass
class Predictions:
    sources: dict[Key, Source[Runs]]  # one for each labelled frame
    unlabelled: int  # predictions that no label goes with
    ids_name_tubes: bool = False  # see `Protocol`


def find_predictions(folder: Path, videos: Sequence[Video], split: str, mots: bool) -> Predictions:
    """With `mots`, the MOTS formats are accepted too."""
    labelled = [
        (video.name, frame.name) for video in videos for frame in video.frames if frame.truth
    ]
    names = {path.name for path in entries(folder)}
    if "panoptic_maps" in names:
        folder = folder / "panoptic_maps"
        if (folder / split).is_dir() and split not in (video.name for video in videos):
            folder = folder / split
        return _label_maps(folder, labelled, mots)
    if "pred.json" in names:
        return _submission(folder, labelled)
    if mots and (texts := files_by_stem(folder / "mots" if "mots" in names else folder, [".txt"])):
        return _mots_texts(folder, texts, videos)
    return _label_maps(folder, labelled, mots)


def _pick(where: Path, offered: dict[Key, Source[Runs]], labelled: list[Key]) -> Predictions:
    # Cityscapes' frame names are unique, so their folder's name does not matter.
    unique = {frame: source for (_, frame), source in offered.items() if frame.count("_") >= 2}
    if len(unique) < len(offered) or len({frame for _, frame in labelled}) < len(labelled):
        unique = {}
    sources = {}
    for video, frame in labelled:
        if source := offered.get((video, frame_key(frame))) or unique.get(frame_key(frame)):
            sources[video, frame] = source
    if missing := ["/".join(key) for key in labelled if key not in sources]:
        raise InputError(
            f"{where}: has no prediction for {len(missing)} labelled frame(s): {some(missing)}; "
            f"it holds the videos {some(dict.fromkeys(video for video, _ in offered))}"
        )
    return Predictions(sources, len(offered) - len(sources))


def _label_maps(folder: Path, labelled: list[Key], mots: bool) -> Predictions:
    files = {
        (video.name, frame_key(stem)): path
        for video in subfolders(folder)
        for stem, path in files_by_stem(video, [".png"]).items()
    }
    read = read_step
    if mots and (first := next(iter(files.values()), None)):
        with blaming(first), Image.open(first) as header:
            read = read_mots_png if header.mode.startswith("I") else read_step
    return _pick(folder, {key: Source(path, read) for key, path in files.items()}, labelled)


def _submission(folder: Path, labelled: list[Key]) -> Predictions:
    """VIPSeg's entries are grouped by video; Cityscapes-VPS's are one list in the frames' order."""
    path, pngs = folder / "pred.json", folder / "pan_pred"
    content = read_panoptic_json(path)
    with blaming(path, KeyError, TypeError):
        records = content["annotations"]
        if records and "video_id" in records[0] and "annotations" in records[0]:
            offered = {}
            for record in records:
                video = str(record["video_id"])
                files = files_by_stem(pngs / video, [".png"])
                if len(files) != len(record["annotations"]):
                    raise InputError(
                        f"lists {len(record['annotations'])} frames of {video}, "
                        f"but {pngs / video} has {len(files)}"
                    )
                for (stem, png), entry in zip(files.items(), record["annotations"], strict=True):
                    offered[video, frame_key(stem)] = segments_source(png, entry)
            found = _pick(path, offered, labelled)
        elif len(records) != len(labelled):
            raise InputError(
                f"has {len(records)} entries for {len(labelled)} labelled frames; "
                "they are matched by position"
            )
        else:
            sources = {}
            for (video, frame), entry in zip(labelled, records, strict=True):
                png = pngs / f"{submission_name(video, frame)}.png"
                sources[video, frame] = segments_source(png, entry)
            require_files(file for source in sources.values() for file in source.files)
            found = Predictions(sources, len(files_by_stem(pngs, [".png"])) - len(sources))
    found.ids_name_tubes = True
    return found


def _mots_texts(folder: Path, texts: dict[str, Path], videos: Sequence[Video]) -> Predictions:
    if missing := [f"{video.name}.txt" for video in videos if video.name not in texts]:
        raise InputError(f"{folder}: has no prediction {some(missing)}")
    found = Predictions({}, 0)
    for video in videos:
        text = MotsText(texts[video.name])
        numbers = {mots_number(f.name, i): f for i, f in enumerate(video.frames) if f.truth}
        shape = text.shape or next((f.truth().shape for f in video.frames if f.truth), (1, 1))
        found.sources |= {(video.name, f.name): text.source(n, shape) for n, f in numbers.items()}
        found.unlabelled += len(text.objects.keys() - numbers.keys())
    return found
