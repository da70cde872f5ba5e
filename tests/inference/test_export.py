import importlib.util
import json

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import digits, weights_of
from tfraw import TfrawError
from tfraw.inference import export


def test_a_saved_model_takes_bytes_in_any_batch_size(mlp_run, tmp_path):
    written = tfraw.export(mlp_run, output=tmp_path / "model")
    serve, test = tf.saved_model.load(written.output).signatures["serving_default"], digits().test
    answers = np.argmax(serve(inputs=test.inputs)["probabilities"], axis=1)
    assert np.array_equal(answers, tfraw.open_run(mlp_run).evaluator.score(test).predictions)
    assert json.loads(written.description.read_text())["classes"] == list("0123456789")
    with pytest.raises(TfrawError, match="exists"):
        tfraw.export(mlp_run, output=tmp_path / "model")


def test_npz_has_readable_names(command, mlp_run):
    assert command("export", mlp_run, "--output=weights.npz").status == 0
    with np.load("weights.npz") as saved:
        assert list(saved) == ["dense1_kernel", "dense1_bias", "output_kernel", "output_bias"]
        np.testing.assert_equal(dict(saved), weights_of(mlp_run))


def test_an_export_that_disagrees_is_discarded(mlp_run, tmp_path, monkeypatch):
    def faulty(_, path):
        path.touch()
        return lambda x: np.full([len(x), 10], 0.1)

    monkeypatch.setitem(export._WRITERS, "npz", faulty)
    with pytest.raises(TfrawError, match="differs from the model"):
        tfraw.export(mlp_run, output=tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_names_its_install_command(mlp_run, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(TfrawError, match=r'pip install ".\[onnx\]"'):
        tfraw.export(mlp_run, "onnx")
