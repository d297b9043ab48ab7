from functools import partial

import torch
from torch._dynamo.testing import CompileCounter

from mmgvps.checkpoints import files as checkpoints


def test_it_steps_with_each_part_compiled_once(data, tmp_path, cli, monkeypatch, random_vit):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name in ("labelled", "kitti_stills"):
        (tmp_path / "data" / name).symlink_to(data / "kitti_stills")
    counter = CompileCounter()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counter, fullgraph=True))
    loader = ["batch_size=2", "num_workers=1"]
    loader += [f"dataset.datasets.{i}.pipeline.1.size=(96,160)" for i in (0, 1)]
    options = ["load_from=street", "train_cfg.max_iters=3", "param_scheduler=None"]
    options += [f"train_dataloader.{option}" for option in loader]
    cli("train", "gvps_street_gpu.py", "--work-dir", "work", "--cfg-options", *options)
    assert counter.frame_count == 3
    before, after = (
        checkpoints.read_checkpoint(name)[0]["state_dict"] for name in ("street", "work/iter_3.pth")
    )
    assert not any(".vit." in key for key in after) and before.keys() < after.keys()
    assert 0 < (before["head.boxes.weight"] - after["head.boxes.weight"]).abs().max() < 0.02
