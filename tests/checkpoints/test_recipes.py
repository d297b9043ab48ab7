"""A stored recipe is data: it builds known parts, and touches nothing else."""

import copy
import pickle
import random
import sys
from importlib import import_module

import pytest
import torch
from mmengine.registry import DefaultScope
from support import trees

from mmgvps import CONFIGS
from mmgvps.apis.loading import frame_pipeline, load_model
from mmgvps.checkpoints import files as checkpoints
from mmgvps.checkpoints.configs import load_config
from mmgvps.checkpoints.recipes import sanitised
from mmgvps.errors import InputError
from mmgvps.hosts.tracked import build_detector
from mmgvps.io.classes import load_classes
from mmgvps.registry import MODELS

BAIT = "bait"  # a file, a module and part of a URL
_touched = []


def _watch(event, arguments):
    opens = _touched and event in ("open", "import", "os.mkdir") and BAIT in str(arguments[0])
    if opens or (_touched and event.startswith("socket.")):
        _touched.append((event, arguments[0]))
        raise PermissionError(event)


sys.addaudithook(_watch)


@pytest.fixture
def touched(tmp_path, monkeypatch):
    """The bait that gets opened or imported, and any use of a socket, which is stopped."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{BAIT}.pkl").write_bytes(pickle.dumps([1.0]))
    trees.save(tmp_path / f"{BAIT}.json", load_classes("synthetic").to_records())
    _touched.append("watching")
    yield lambda: _touched[1:]
    _touched.clear()


def stored(folder, change):
    checkpoint, recipe = checkpoints.read_checkpoint("synthetic")
    change(recipe)
    checkpoints.write_safetensors(folder / "a.safetensors", checkpoint["state_dict"], recipe)
    return folder / "a.safetensors"


def step(**config):
    return lambda recipe: recipe["pipeline"].append(config)


def part(**parts):
    return lambda recipe: recipe["model"].update(parts)


def tracked(base=None, **detector):
    model = {"type": "TrackedPanoptic", "base": base, "detector": detector}
    kept = ("classes", "tracker", "data_preprocessor")
    return lambda recipe: recipe.update(model=model | {k: recipe["model"][k] for k in kept})


FPN = "panoptic_fpn/panoptic-fpn_r50_fpn_1x_coco.py"
ATTACKS = [
    step(type="mmengine.put_text", obj="x", filepath=BAIT),
    step(type="mmengine.load", file=f"{BAIT}.pkl"),
    step(type=BAIT),
    step(type="mmdet.LoadImageFromFile"),
    step(type="EstimateDepth", estimator={"type": "ExportedStereo", "weights": f"{BAIT}.pkl"}),
    step(type="EstimateFlow", estimator={"type": "RAFT"}),
    part(neck={"type": "os.mkdir", "path": BAIT}),
    part(neck={"type": "TemporalFusion", "_scope_": BAIT}),
    part(neck={"type": f"{BAIT}.Neck"}),
    part(neck={"type": "MyNeck"}),
    part(neck={"type": "TimmBackbone", "name": f"local-dir:{BAIT}"}),
    part(neck={"type": "mmseg.CrossEntropyLoss", "class_weight": f"{BAIT}.pkl"}),
    part(neck={"type": "mmseg.TIMMBackbone"}),
    part(neck={"type": "mmdet.BertModel"}),
    part(classes=f"{BAIT}.json"),
    tracked("ld/ld_r18-gflv1-r101_fpn_1x_coco.py"),  # builds a teacher from a path and a URL
    tracked(f"../../../{BAIT}.py"),
    tracked(FPN, test_cfg={"rpn": {"nms": {"type": f"open('{BAIT}', 'w')"}}}),
    tracked(FPN, test_cfg={"rpn": {"nms": {"type": "ReLU"}}}),
]


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_recipe_that_reaches_outside_is_refused(tmp_path, touched, attack):
    with pytest.raises(InputError, match=r"a\.safetensors: .*(config|classes|class needs)"):
        load_model(stored(tmp_path, attack))
    assert not touched()


def test_the_watch_sees_what_an_unchecked_recipe_does(touched):
    with pytest.raises(PermissionError):
        frame_pipeline({"pipeline": [{"type": "mmengine.load", "file": f"{BAIT}.pkl"}]})
    assert touched()


def test_what_only_training_reads_is_dropped(tmp_path, touched):
    def change(recipe):
        weights = {"type": "Pretrained", "checkpoint": f"{BAIT}.pkl"}
        recipe["model"]["backbone"]["colour"]["init_cfg"] = weights
        recipe["model"]["head"]["classes"] = f"{BAIT}.json"

    model, _ = load_model(stored(tmp_path, change))
    model.init_weights()
    assert not touched()


def test_fuzzed_recipes_touch_nothing(touched, scope):
    """Each registered part, with the bait for each of its arguments, and random graftings."""
    _, plain = checkpoints.read_checkpoint("synthetic")
    lot, configs = random.Random(0), []
    for package in ("mmengine", "mmdet", "mmseg", "mmgvps"):
        for kind in ("MODELS", "TRANSFORMS", "TASK_UTILS"):
            node = getattr(import_module(f"{package}.registry"), kind)
            node.import_from_location()
            for name, each in node.module_dict.items():
                code = getattr(getattr(each, "__init__", None), "__code__", None)
                for key in code.co_varnames[1 : code.co_argcount] if code else ():
                    configs.append({"type": f"{package}.{name}", key: f"{BAIT}.pkl"})
    places = [("neck",), ("backbone", "colour"), ("head", "loss_box"), ("head", "norm")]
    accepted = 0
    for config in configs:
        for *path, key in (lot.choice(places), ("pipeline",)):
            recipe = copy.deepcopy(plain)
            if key == "pipeline":
                recipe[key] = [lot.choice([config, {"type": "EstimateFlow", "estimator": config}])]
            else:
                (recipe["model"][path[0]] if path else recipe["model"])[key] = config
            try:
                recipe = sanitised(recipe)
                accepted += 1
                with torch.device("meta"):
                    frame_pipeline(recipe) if key == "pipeline" else MODELS.build(config)
            except Exception:
                continue
    assert len(configs) > 3000 and accepted > 100 and not touched()


def own_configs():
    paths = sorted(CONFIGS.glob("[!_]*/*.py"))
    return [path.name for path in paths if not path.name.startswith(("mmdet", "mmseg"))]


@pytest.mark.parametrize("name", own_configs())
def test_every_shipped_config_makes_a_recipe_that_is_accepted(name):
    recipe = sanitised(checkpoints.make_recipe(load_config(name), load_classes("synthetic")))
    assert frame_pipeline(recipe).transforms


@pytest.mark.parametrize(
    "base",
    [
        FPN,
        "maskformer/maskformer_r50_ms-16xb1-75e_coco.py",
        "mask2former/mask2former_swin-t-p4-w7-224_8xb2-lsj-50e_coco-panoptic.py",
    ],
)
def test_mmdets_panoptic_models_come_through_whole(base):
    _, recipe = checkpoints.read_checkpoint("synthetic")
    tracked(base)(recipe)
    with DefaultScope.overwrite_default_scope("mmgvps"):
        cleaned = build_detector(sanitised(recipe)["model"]["detector"]).eval()
    shapes = [
        {key: value.shape for key, value in model.state_dict().items()}
        for model in (cleaned, build_detector({}, base))
    ]
    assert shapes[0] == shapes[1]


def test_an_onnx_file_cannot_take_weights_from_another_file(tmp_path, monkeypatch):
    from onnx import TensorProto, helper

    from mmgvps.deploy.onnx import OnnxRuntime

    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").write_bytes(bytes(4))
    weight = TensorProto(name="w", dims=[1], data_type=1, data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="secret")
    node, output = helper.make_node("Neg", ["w"], ["y"]), helper.make_tensor_value_info("y", 1, [1])
    graph = helper.make_graph([node], "g", [], [output], [weight])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match=r"(?s)a\.onnx: .*secret"):
        OnnxRuntime(tmp_path / "a.onnx")
