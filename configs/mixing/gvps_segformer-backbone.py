# An mmseg backbone, SegFormer's, under our neck and head.
_base_ = "../gvps/gvps_tiny_synthetic.py"

model = dict(
    backbone=dict(
        colour=dict(
            _delete_=True,
            type="mmseg.MixVisionTransformer",
            embed_dims=16,
            num_heads=[1, 2, 4, 8],
            num_layers=[1, 1, 1, 1],
        )
    )
)
train_cfg = dict(max_iters=400)
