"""Checkpoints with the names and shapes of Panoptic FCN's modules."""

import torch


def released(things, stuff, kernel, star=False):
    """Each tensor is filled with its own number, and each output row counts up from that."""
    shapes = {}

    def conv(name, outputs, inputs, size, extras=("bias",)):
        shapes[f"{name}.weight"] = (outputs, inputs, size, size)
        shapes.update({f"{name}.{extra}": (outputs,) for extra in extras})

    group = ("norm.weight", "norm.bias")
    frozen = (*group, "norm.running_mean", "norm.running_var")
    conv("backbone.bottom_up.stem.conv1", 64, 3, 7, frozen)
    inputs = 64
    for k, blocks in zip(range(2, 6), (3, 4, 6, 3), strict=True):
        width = 16 << k
        conv(f"backbone.bottom_up.res{k}.0.shortcut", 4 * width, inputs, 1, frozen)
        for i in range(blocks):
            sizes = [(width, inputs, 1), (width, width, 3), (4 * width, width, 1)]
            for n, size in enumerate(sizes, 1):
                conv(f"backbone.bottom_up.res{k}.{i}.conv{n}", *size, frozen)
            inputs = 4 * width
        conv(f"backbone.fpn_lateral{k}", 256, inputs, 1)
        conv(f"backbone.fpn_output{k}", 256, 256, 3)
    for name in ("backbone.top_block.p6", "backbone.top_block.p7", "kernel_head.out_conv"):
        conv(name, 256, 256, 3)
    for unit in ("p2.0", "p3.0", "p4.0", "p4.2", "p5.0", "p5.2", "p5.4"):
        conv(f"semantic_fpn.{unit}", 256, 256, 3, group)
    for n in (1, 2, 3):
        conv(f"position_head.position_head.position_head_head_{n}.offset_mask_conv", 27, 256, 3)
        conv(f"position_head.position_head.position_head_head_{n}.dcnv2", 256, 256, 3, group)
        conv(f"kernel_head.kernel_head.kernel_head_head_{n}", 256, 256 + 2 * (n == 1), 3, group)
        name, inputs = (
            f"feature_encoder.encode_head.encode_head_head_{n}",
            258 if n == 1 else kernel,
        )
        conv(name + ".dcnv2" * star, kernel, inputs, 3)
        if star:
            conv(f"{name}.offset_mask_conv", 27, inputs, 3)
    conv("position_head.out_inst", things, 256, 3)
    conv("position_head.out_sem", stuff, 256, 3)
    for kind in ("thing", "stuff"):
        conv(f"{kind}_generator.embed_extractor", kernel, 256, 1)
    weights = {k: torch.tensor(float(i)).expand(s) for i, (k, s) in enumerate(shapes.items())}
    weights["position_head.out_sem.bias"] = 1000.0 + torch.arange(stuff)
    return weights
