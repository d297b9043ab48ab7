"""Small data sets on disk, each written to its documented layout without the package's writers."""

import json
from functools import cache

import numpy as np
from PIL import Image

from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.io.classes import NAMED

SIZE = (64, 128)
FOCAL, BASELINE = 0.8 * SIZE[1], 0.5
LABEL_IDS = np.array([7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33])
COLOURS = np.array([record["color"] for record in NAMED["cityscapes"].to_records()], np.uint8)


class Shot:
    """One synthetic frame. `index` numbers the objects of a class from 0, as Cityscapes does."""

    def __init__(self, frame):
        self.left, self.right = frame.image()[..., ::-1], frame.right()[..., ::-1]
        self.depth, self.segments = frame.depth(), frame.truth().dense()
        self.classes, self.tracks = self.segments % 256, self.segments // 256
        self.is_thing = self.tracks > 0


@cache
def shots(length=6):
    (video,) = SyntheticStreet("train", 1, length, size=SIZE, exact=True).videos()
    clip = [Shot(frame) for frame in video.frames]
    for shot in clip:
        shot.index = np.zeros_like(shot.tracks)
        for class_id in (11, 13):
            tracks = np.unique(
                [t for s in clip for t in np.unique(s.tracks[s.classes == class_id])]
            )
            own = shot.classes == class_id
            shot.index[own] = np.searchsorted(tracks, shot.tracks[own])
    return clip


def save(path, content, dtype=np.uint8):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content.astype(dtype)).save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def snapshot(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def step_png(classes, tracks):
    return np.stack([classes, tracks // 256, tracks % 256], 2)


def id_png(ids):
    return np.stack([ids % 256, ids // 256 % 256, ids // 65536], 2)


def kitti_calibration():
    row = "{f} 0 63.5 {shift} 0 {f} 31.5 0 0 0 1 0"
    left, right = (row.format(f=FOCAL, shift=shift) for shift in (4, 4 - FOCAL * BASELINE))
    return f"P0: {left}\nP1: {left}\nP2: {left}\nP3: {right}\n"


def cityscapes_camera():
    lens = {"fx": FOCAL, "fy": FOCAL, "u0": 63.5, "v0": 31.5}
    return {"extrinsic": {"baseline": BASELINE}, "intrinsic": lens}


def step(root, lengths=(6,), splits=("train", "val")):
    for split in splits:
        for video, length in enumerate(lengths):
            save(root / f"calib/{video:04}.txt", kitti_calibration())
            for i, shot in enumerate(shots(max(6, *lengths))[:length]):
                name = f"{split}/{video:04}/{i:06}.png"
                save(root / "images" / name, shot.left)
                save(root / "images_right" / name, shot.right)
                save(root / "panoptic_maps" / name, step_png(shot.classes, shot.tracks))
    return root


def kitti_download(root):
    for video, split in (("0000", "train"), ("0002", "val")):
        save(root / f"training/calib/{video}.txt", kitti_calibration())
        for i, shot in enumerate(shots()):
            name = f"{video}/{i:06}.png"
            save(root / "training/image_02" / name, shot.left)
            save(root / "training/image_03" / name, shot.right)
            save(
                root / "kitti-step/panoptic_maps" / split / name,
                step_png(shot.classes, shot.tracks),
            )
    return root


def kitti_mots(root):
    for video in ("0000", "0002"):
        for i, shot in enumerate(shots()):
            save(root / f"training/image_02/{video}/{i:06}.png", shot.left)
            ids = (np.where(shot.classes == 13, 1000, 2000) + shot.index) * shot.is_thing
            save(root / f"instances/{video}/{i:06}.png", ids, np.uint16)
    return root


def motchallenge(root):
    for video in ("0002", "0009"):
        for i, shot in enumerate(shots(), 1):
            save(root / f"images/train/{video}/img1/{i:06}.jpg", shot.left)
            labels = step_png(4 * shot.is_thing, shot.tracks)
            save(root / f"panoptic_maps/train/{video}/{i:06}.png", labels)
    return root


def instance_ids(shot):
    return np.where(
        shot.is_thing, LABEL_IDS[shot.classes] * 1000 + shot.index, LABEL_IDS[shot.classes]
    )


def cityscapes(root):
    for split in ("train", "val"):
        for i, shot in enumerate(shots()):
            name = f"{split}/ulm/ulm_{i:06}_000019"
            save(root / f"leftImg8bit/{name}_leftImg8bit.png", shot.left)
            save(root / f"gtFine/{name}_gtFine_instanceIds.png", instance_ids(shot), np.uint16)
            save(root / f"gtFine/{name}_gtFine_color.png", COLOURS[shot.classes])
            save(root / f"camera/{name}_camera.json", cityscapes_camera())
            disparity = FOCAL * BASELINE / np.where(shot.depth > 0, shot.depth, np.inf)
            save(root / f"disparity/{name}_disparity.png", (disparity * 256 + 1).round(), np.uint16)
    return root


def cityscapes_vps(
    data, prepared=False, clips=(("train", range(1, 9)), ("val", [9]), ("test", [10]))
):
    """The download beside Cityscapes' folders, with only the labelled frames of the sequences."""
    root = data / "cityscapes_vps"
    for split, numbers in clips:
        images = []
        for clip in numbers:
            for j, shot in enumerate(shots()):
                name = f"frankfurt_000000_{100 * clip + 5 * j:06}"
                stem, city = (
                    f"{clip:04}_{6 * (clip - 1) + j + 1:04}_{name}",
                    f"val/frankfurt/{name}",
                )
                image = f"{stem}_{'left' if j == 3 else 'new'}Img8bit.png"
                images.append({"id": stem, "file_name": image})
                save(data / f"rightImg8bit_sequence/{city}_rightImg8bit.png", shot.right)
                if j == 3:
                    save(data / f"camera/{city}_camera.json", cityscapes_camera())
                if prepared:
                    save(root / split / "img" / image, shot.left)
                    values = np.where(shot.is_thing, shot.classes * 1000 + shot.index, shot.classes)
                    save(root / split / f"panoptic_inst/{stem}_final_mask.png", values, np.uint16)
                    continue
                save(data / f"leftImg8bit_sequence/{city}_leftImg8bit.png", shot.left)
                colours = root / split / f"cls/{stem}_final_mask.png"
                instances = root / split / f"inst/{stem}_original_image_instance_greyscale.png"
                if j == 3:
                    colours = data / f"gtFine/{city}_gtFine_color.png"
                    instances = data / f"gtFine/{city}_gtFine_instanceIds.png"
                if split != "test":
                    save(colours, COLOURS[shot.classes])
                    save(instances, instance_ids(shot), np.uint16)
        save(root / f"panoptic_im_{split}_city_vps.json", {"images": images})
    return root


def dvps(root):
    for split in ("train", "val"):
        for i, shot in enumerate(shots()):
            name = root / f"video_sequence/{split}/000000_{i:06}_frankfurt_000000_{5 * i:06}"
            labels = shot.classes * 1000 + shot.index
            save(name.with_name(f"{name.name}_leftImg8bit.png"), shot.left)
            save(name.with_name(f"{name.name}_gtFine_instanceTrainIds.png"), labels, np.uint16)
            save(name.with_name(f"{name.name}_depth.png"), shot.depth.clip(0, 255) * 256, np.uint16)
    return root


# Things and stuff interleaved, with gaps in the ids.
OWN_CLASSES = [{"id": 3 * i + 1, "name": f"c{i}", "isthing": int(i in (11, 13))} for i in range(19)]


def vipseg(root):
    save(root / "VIPSeg_720P/panoVIPSeg_categories.json", OWN_CLASSES)
    for split, video in (("train", "7_a-B"), ("val", "12_c_D")):
        save(root / f"{split}.txt", f"\ufeff{video}\r\n\r\n")
        for i, shot in enumerate(shots()):
            number = 3 * shot.classes + 2
            values = np.where(shot.is_thing, 100 * number + shot.index, number)
            save(root / f"VIPSeg_720P/images/{video}/{40 + 3 * i:08}.jpg", shot.left)
            save(root / f"VIPSeg_720P/panomasks/{video}/{40 + 3 * i:08}.png", values, np.uint16)
    return root


def segments_info(segments, category):
    return [
        {"id": s + 1, "category_id": category(s % 256), "iscrowd": 0, "area": 1}  # a stale area
        for s in np.unique(segments).tolist()
    ]


def coco(root):
    for split in ("train", "val"):
        images, annotations = [], []
        for i, shot in enumerate(shots()):
            save(root / split / f"{i + 8}.jpg", shot.left)
            save(root / f"annotations/panoptic_{split}/{i + 8}.png", id_png(shot.segments + 1))
            images.append({"id": 50 - i, "file_name": f"{i + 8}.jpg", "video_id": 1})
            info = segments_info(shot.segments, lambda c: 3 * c + 1)
            annotations.append(
                {"image_id": 50 - i, "file_name": f"{i + 8}.png", "segments_info": info}
            )
        content = {"images": images[::-1], "annotations": annotations, "categories": OWN_CLASSES}
        save(root / f"annotations/panoptic_{split}.json", content)
    return root
