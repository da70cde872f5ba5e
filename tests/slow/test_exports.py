"""What tfraw writes for other tools, read by those tools alone."""

import json
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import tfraw
from tests.fixtures import digits
from tfraw.runs.folder import RunFolder

READERS = {
    "saved_model": "import tensorflow as tf\n"
    "model = tf.saved_model.load(path); y = model.serve(x)['probabilities'].numpy()",
    "tflite": "from ai_edge_litert.interpreter import Interpreter\n"
    "y = Interpreter(path).get_signature_runner()(inputs=x)['probabilities']",
    "onnx": "import onnxruntime\n"
    "(y,) = onnxruntime.InferenceSession(path).run(None, {'inputs': x})",
}


@pytest.mark.parametrize("format", READERS)
def test_the_export_runs_without_tfraw(format, mlp_run, tmp_path):
    path = tfraw.export(mlp_run, format, tmp_path / "model").output
    np.save(tmp_path / "x.npy", digits().test.inputs)
    script = [
        "import sys, numpy; sys.modules['tfraw'] = None",
        f"path, x = {str(path)!r}, numpy.load('x.npy')",
        READERS[format],
        "print(y.argmax(1).tolist())",
    ]
    ran = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert (
        json.loads(ran.stdout)
        == tfraw.open_run(mlp_run).evaluator.score(digits().test).predictions.tolist()
    )


@pytest.mark.parametrize("name", ["run", "ML [2027]/*?"])
def test_tensorboard_reads_the_scalars_histograms_and_graph(tmp_path, name):
    run = tmp_path / name
    result = tfraw.train(
        run, model="logistic", dataset=digits(), steps=20, validate_every=10, tensorboard=True
    )
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    logged = [
        (event.step, float(make_ndarray(event.tensor_proto)))
        for event in events.Tensors("validation_loss")
    ]
    np.testing.assert_allclose(
        logged,
        [(row.step, row.validation_loss) for row in RunFolder(result).read_metrics()],
        rtol=1e-6,
    )
    assert make_ndarray(events.Tensors("output_kernel")[-1].tensor_proto)[:, 2].sum() == 7840
    assert any(node.op == "MatMul" for node in events.Graph().node)
