import torch
from mmengine.dataset import pseudo_collate
from support import models
from torch.utils.data import DataLoader

from mmgvps.datasets.packing import PackClip
from mmgvps.datasets.parcel import parcel_collate


def test_a_parcel_from_a_worker_gives_the_plain_batchs_losses(scope):
    model = models.tiny()
    empty = models.clip(1)
    empty["truth"] = empty["truth"].map(lambda values: 0 * values)
    clips = [models.clip(0), models.clip(1), empty]
    samples = [PackClip(training=True)(clip) for clip in clips]
    (parcel,) = DataLoader(samples, 3, collate_fn=parcel_collate, num_workers=1)
    losses = []
    for batch in (parcel, pseudo_collate(samples)):
        torch.manual_seed(0)
        losses.append(model(**model.data_preprocessor(batch), mode="loss"))
    assert losses[0] == losses[1]
    assert len(parcel.header) < len(parcel.content) / 10
    opened = parcel.open()
    assert (
        opened["data_samples"][0].frame.image.ctypes.data == opened["inputs"]["img"][0].data_ptr()
    )
