# ConvNeXt under street's head.
_base_ = "../gvps/gvps_street.py"

colour = dict(
    _delete_=True, type="TimmBackbone", name="convnext_atto.d2_in1k", frozen=["stem_0", "stem_1"]
)
model = dict(backbone=dict(colour=colour))
