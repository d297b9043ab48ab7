"""The network as an ONNX file, and that file as a model's runtime."""

import base64
import json
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from mmgvps.checkpoints import files as checkpoints
from mmgvps.deploy.tuning import blank_input, fold_norms
from mmgvps.errors import InputError
from mmgvps.io.files import blaming, write_bytes
from mmgvps.models.layers.building import MASK_STRIDE
from mmgvps.models.segmentors.gvps import GVPS
from mmgvps.structures.flow import Direction


def _require(*modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise InputError(f"ONNX needs more packages: pip install {' '.join(missing)}")


class _Graph(nn.Module):
    def __init__(self, model: GVPS, direction: Direction) -> None:
        super().__init__()
        self.model, self.direction = model, direction

    def forward(
        self,
        image: Tensor,
        previous: Tensor | None = None,
        flow: Tensor | None = None,
        first: Tensor | None = None,
    ) -> dict[str, Tensor]:
        return self.model.network(image, previous, flow, self.direction, first)


@torch.no_grad()
def export(model: nn.Module, recipe: checkpoints.Recipe, path: Path, direction: Direction) -> None:
    """Write `GVPS.network` in float32, for any padded size, with the recipe as metadata."""
    _require("onnx", "onnxscript")
    if not isinstance(model, GVPS) or model.runtime:
        raise InputError("only the checkpoint of a GVPS model can be exported")
    preprocessor, unit = model.data_preprocessor, model.data_preprocessor.size_divisor
    image = blank_input(model, 9 * unit, 11 * unit).contiguous()
    tracker = {key: value.contiguous() for key, value in model.tracker.state_dict().items()}
    metadata = {"tracker": base64.b64encode(save(tracker)).decode()}  # for its `update`
    fold_norms(model.eval(), lambda: model.network(image))
    outputs = model.network(image)
    rows, columns = (torch.export.Dim(name, min=1, max=1024) for name in ("rows", "columns"))

    def grid(cells: int) -> dict[int, Any]:
        return {2: cells * rows, 3: cells * columns}

    inputs: dict[str, tuple[Tensor, Any]] = {"image": (image, grid(unit))}
    if model.neck is not None:
        inputs["previous"] = (outputs["summary"].contiguous(), grid(unit // MASK_STRIDE))
        inputs["flow"] = (image[:, :2].clone(), grid(unit))
        inputs["first"] = (torch.tensor([False]), None)
        metadata["flow"] = direction
    # Given the module, the ONNX exporter would silently fix a size that it cannot keep free.
    examples, shapes = zip(*inputs.values(), strict=True)
    graph = torch.export.export(_Graph(model, direction).eval(), examples, dynamic_shapes=shapes)
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": list(outputs)}
    program = torch.onnx.export(graph, dynamo=True, verbose=False, **names)
    assert program is not None
    if preprocessor.depth_stats:
        recipe["model"]["data_preprocessor"]["depth_stats"] = preprocessor.depth_norm.tolist()
    program.model.metadata_props.update(metadata, mmgvps=json.dumps(recipe))
    proto = program.model_proto
    for node in proto.graph.node:  # these hold stack traces, with the paths of this machine
        del node.metadata_props[:]
    write_bytes(path, proto.SerializeToString())


class OnnxRuntime:
    """Runs an export on the CPU, in place of `GVPS.network`."""

    def __init__(self, path: Path) -> None:
        _require("onnxruntime")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")
        with blaming(path, Exception), TemporaryDirectory() as empty:
            # An ONNX file may name other files that hold its weights. Here it finds none.
            folder = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(folder, empty)
            content = path.read_bytes()
            self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            metadata = self.session.get_modelmeta().custom_metadata_map
            self.recipe = checkpoints.parse_recipe(metadata)
            tracker = metadata.get("tracker")
            self.tracker_weights = load(base64.b64decode(tracker)) if tracker else {}
        self.path, self.direction = path, metadata.get("flow")

    def __call__(
        self,
        image: Tensor,
        previous: Tensor | None = None,
        flow: Tensor | None = None,
        direction: Direction = "backward",
    ) -> dict[str, Tensor]:
        inputs = {"image": image}
        if flow is not None:
            inputs |= {"flow": flow, "first": torch.tensor([previous is None])}
            if previous is None:
                channels = self.session.get_inputs()[1].shape[1]
                previous = torch.zeros(1, channels, *(n // MASK_STRIDE for n in image.shape[2:]))
            elif direction != self.direction:
                raise InputError(
                    f"{self.path}: takes {self.direction} flow; export it with "
                    f"--flow-direction {direction}"
                )
            inputs["previous"] = previous
        arrays = self.session.run(
            None, {k: v.contiguous().cpu().numpy() for k, v in inputs.items()}
        )
        names = (output.name for output in self.session.get_outputs())
        return dict(zip(names, map(torch.from_numpy, arrays), strict=True))
