# A plain ViT, frozen, under street's head. Its weights come from the hub when training starts.
_base_ = "../gvps/gvps_street.py"

colour = dict(
    _delete_=True, type="TimmBackbone", name="vit_small_patch14_dinov2.lvd142m", frozen=True
)
model = dict(backbone=dict(colour=colour))
