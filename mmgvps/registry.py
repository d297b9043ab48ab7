"""The mmgvps nodes of mmengine's registries.

Each hangs from mmengine's root, so mmdet and mmseg reach our classes as `mmgvps.Name`.
"""

from mmengine import registry as root
from mmengine.config.utils import MODULE2PACKAGE
from mmengine.registry import Registry

from mmgvps import compat

compat.install()
MODULE2PACKAGE["mmgvps"] = "mmgvps"  # allows `_base_ = "mmgvps::..."`


def _node(parent: Registry, *modules: str) -> Registry:
    locations = [f"mmgvps.{module}" for module in modules or ["registry"]]
    return Registry(parent.name, parent=parent, scope="mmgvps", locations=locations)


MODELS = _node(
    root.MODELS,
    "models.backbones.colour_depth",
    "models.backbones.guided",
    "models.backbones.timm_backbone",
    "models.backbones.two_way",
    "models.necks.gated_fusion",
    "models.necks.temporal_fusion",
    "models.heads.aligned_head",
    "models.heads.branches",
    "models.heads.kernel_head",
    "models.heads.street_branches",
    "models.heads.street_head",
    "models.losses.box",
    "models.losses.dice",
    "models.losses.identity",
    "models.losses.imitation",
    "models.losses.position",
    "models.trackers.kernel_flow",
    "models.trackers.motion",
    "models.segmentors.gvps",
    "models.segmentors.preprocessor",
    "hosts.mmdet_head",
    "hosts.mmseg_head",
    "hosts.tracked",
)
DATASETS = _node(root.DATASETS, "datasets.video_dataset", "datasets.mixture", "hosts.data")
DATA_SAMPLERS = _node(root.DATA_SAMPLERS, "datasets.sampler")
TRANSFORMS = _node(
    root.TRANSFORMS,
    "datasets.loading",
    "datasets.resizing",
    "datasets.augment",
    "datasets.pasting",
    "datasets.imitated_video",
    "datasets.packing",
    "engine.tokens",
    "hosts.data",
)
TASK_UTILS = _node(root.TASK_UTILS, "datasets.components")
METRICS = _node(root.METRICS, "evaluation.metrics", "hosts.metric")
RUNNERS = _node(root.RUNNERS, "engine.runner")
LOOPS = _node(root.LOOPS, "engine.loop")
OPTIM_WRAPPERS = _node(root.OPTIM_WRAPPERS, "engine.amp")
HOOKS = _node(root.HOOKS, "engine.compiling", "engine.show_tracks")
FUNCTIONS = _node(root.FUNCTIONS, "datasets.parcel")

EVALUATOR = _node(root.EVALUATOR)
LOG_PROCESSORS = _node(root.LOG_PROCESSORS, "engine.logs")
MODEL_WRAPPERS = _node(root.MODEL_WRAPPERS)
OPTIMIZERS = _node(root.OPTIMIZERS, "engine.muon")
OPTIM_WRAPPER_CONSTRUCTORS = _node(root.OPTIM_WRAPPER_CONSTRUCTORS)
PARAM_SCHEDULERS = _node(root.PARAM_SCHEDULERS)
VISBACKENDS = _node(root.VISBACKENDS)
VISUALIZERS = _node(root.VISUALIZERS)
WEIGHT_INITIALIZERS = _node(root.WEIGHT_INITIALIZERS, "checkpoints.initialising")
