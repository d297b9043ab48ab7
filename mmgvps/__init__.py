"""Geometry-aided video panoptic segmentation for MMDetection and MMSegmentation."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmgvps.apis.inferencer import VPSInferencer

__version__ = "0.1.0"
__all__ = ["VPSInferencer", "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `mmgvps eval` and `--help` start without torch.
    if name == "VPSInferencer":
        from mmgvps.apis.inferencer import VPSInferencer

        return VPSInferencer
    raise AttributeError(f"module 'mmgvps' has no attribute {name!r}")
