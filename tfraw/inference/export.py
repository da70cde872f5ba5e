"""Write a trained network for other runtimes, and prove in each that it gives the same outputs."""

import inspect
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw import extras, memory, scratch
from tfraw.data.dataset import Feature
from tfraw.errors import TfrawError, unknown
from tfraw.inference.run import Run, RunLike, open_run
from tfraw.outputs import new_file
from tfraw.training.building import count_parameters
from tfraw.training.network import Network

Runtime = Callable[[np.ndarray], np.ndarray]  # from a batch to its outputs
_TOLERANCE = 1e-3  # of the largest output
_MANY_PARAMETERS = 20_000_000
_COPIES = {"saved_model": 4, "tflite": 10, "onnx": 24, "npz": 2}  # of the weights, held at once


@dataclass(frozen=True)
class Export:
    format: str
    output: Path
    description: Path  # JSON: the classes, the input, and any vocabulary
    largest_difference: float  # from the model's own outputs, in the format's own runtime


def export(
    run: RunLike,
    format: str | None = None,
    output: str | os.PathLike[str] | None = None,
    model: Any = None,
    task: Any = None,
) -> Export:
    """Write a run as saved_model, tflite, onnx or npz; unset, the suffix of `output` decides.

    The export takes any number of examples as the run stored them (for images, bytes), scales
    them itself, and gives probabilities, or a regression's values.
    """
    suffix = Path(output or "").suffix[1:].lower()
    format = format or (suffix if suffix in _WRITERS else "saved_model")
    if format not in _WRITERS:
        raise unknown("`format`", format, _WRITERS)
    extras.require(format)
    run = open_run(run, model, task)
    is_folder = format == "saved_model"
    path = new_file(output or run.folder.path / (format if is_folder else f"model.{format}"))
    description = path / "tfraw.json" if is_folder else new_file(f"{path}.json")
    network = run.network.with_settings(precision="float32")
    size = 4 * _COPIES[format] * count_parameters(network.model)
    memory.require(size, f"converting this model to {format}", "try another `format`")

    with scratch.folder() as drafts:
        draft = drafts / "model"
        try:
            runtime = _WRITERS[format](network, draft)
            counts = (2, 3) if run.settings.sizes else (1, 5)  # with AVX2, a lone image is slow
            batches = [run.preprocessing.dummy_inputs(count) for count in counts]
            with tf.device("CPU"):  # a GPU's float32 products are too coarse to judge by
                found = np.concatenate([runtime(x) for x in batches])
                expected = np.concatenate([network.task.postprocess(network(x)) for x in batches])
        except Exception as error:  # the converters raise all kinds, for an op that they lack
            raise TfrawError(
                f"cannot export this model as {format}", str(error).strip()[:400]
            ) from error
        difference = float(np.abs(found - expected).max())
        if not difference <= _TOLERANCE * np.abs(expected).max():
            raise TfrawError(
                f"the {format} export differs from the model by {difference:.2g}, and was "
                "discarded; try another `format`"
            )
        with tempfile.TemporaryDirectory(dir=path.parent) as beside:  # so that it appears whole
            draft.move_into(beside).rename(path)
    description.write_text(json.dumps(_described(run), indent=2) + "\n", encoding="utf-8")
    return Export(format, path, description, difference)


def _serving(network: Network) -> tf.Module:
    module = tf.Module()
    module.weights = list(network.variables.values())

    @tf.function(input_signature=[network.input_spec()], autograph=False)
    def serve(inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {network.task.output_name: network.task.postprocess(network(inputs))}

    module.serve = serve
    return module


def _saved_model(network: Network, path: Path) -> Runtime:
    module = _serving(network)
    tf.saved_model.save(module, str(path), signatures=module.serve)
    loaded = tf.saved_model.load(str(path))

    def run(x: np.ndarray) -> np.ndarray:
        outputs = loaded.signatures["serving_default"](inputs=tf.constant(x))
        return outputs[network.task.output_name].numpy()

    return run


def _tflite(network: Network, path: Path) -> Runtime:
    from ai_edge_litert.interpreter import Interpreter

    _saved_model(network, source := path.with_name(f"{path.name}.source"))
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(source)).convert())
    runner = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    return lambda x: runner(inputs=x)[network.task.output_name]


def _onnx(network: Network, path: Path) -> Runtime:
    import onnxruntime
    import tf2onnx

    serve = _serving(network).serve.get_concrete_function()
    inputs, outputs = ([tensors[0].name] for tensors in (serve.inputs, serve.outputs))
    names = {inputs[0]: "inputs", outputs[0]: network.task.output_name}
    with tf.device("CPU"):
        frozen = tf2onnx.tf_loader.from_function(serve, inputs, outputs)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph, opset=17, input_names=inputs, output_names=outputs, tensors_to_rename=names
        )
        # Each pass of this optimizer leaks a copy of the weights, and the runtime has its own.
        if count_parameters(network.model) < _MANY_PARAMETERS:
            converted = tf2onnx.optimizer.optimize_graph(converted)
        path.write_bytes(converted.make_model(network.settings.model).SerializeToString())
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return lambda x: session.run([network.task.output_name], {"inputs": x})[0]


def _npz(network: Network, path: Path) -> Runtime:
    with path.open("wb") as file:
        np.savez(file, **{name: variable.numpy() for name, variable in network.variables.items()})
    with np.load(path) as saved:
        for name, variable in network.variables.items():
            np.testing.assert_array_equal(saved[name], variable.numpy())
    return lambda x: network.task.postprocess(network(x)).numpy()  # the weights are the very same


_WRITERS = {"saved_model": _saved_model, "tflite": _tflite, "onnx": _onnx, "npz": _npz}


def _described(run: Run) -> dict[str, Any]:
    data = run.preprocessing
    return {
        "model": run.settings.model,
        "step": run.step,
        "input": {"name": "inputs", "dtype": data.dtype, "shape": [None, *data.shape]},
        "output": run.task.output_name,
        "classes": data.classes,
        "encoding": inspect.getdoc(Feature) if data.features else None,
        **{
            key: value
            for key, value in asdict(data).items()
            if key not in ("shape", "dtype", "task")
        },
    }
