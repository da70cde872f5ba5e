import csv
import functools
import json
import shutil
import signal

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import assert_same_weights, digits, weights_of
from tests.ops.checking import assert_close
from tfraw import TfrawError, ops, reference
from tfraw.config.overrides import resolve
from tfraw.errors import DivergedError, Interrupted, TfrawWarning
from tfraw.models import MLP, Logistic
from tfraw.optimizers import SGD
from tfraw.runs.folder import RunFolder
from tfraw.runs.records import Validation
from tfraw.training.building import build_network
from tfraw.training.runner import StepRunner
from tfraw.training.scoring import Evaluator

# Every source of state and of randomness at once.
BUSY = {"layers": "dense16,batch_norm,relu,dropout0.3", "batch_size": 64, "shift": 1.0, "seed": 5}
QUICK = {"model": "logistic", "mode": "graph"}


def train(folder, **settings):
    return tfraw.train(folder, dataset=digits(), **settings)


def rows(folder):
    """metrics.csv without its clock."""
    return [row[:-1] for row in csv.reader((folder / "metrics.csv").read_text().splitlines())]


def runner_for(**settings):
    return StepRunner(build_network(resolve(**settings), digits().preprocessing))


def loss_of_steps(runner, steps, split=None):
    """The sum of the losses of the next steps."""
    before = runner.totals[1]
    runner.run(runner.batches(split or digits().train), steps)
    return runner.totals[1] - before


def test_the_run_folder(mlp_run):
    config, result = (
        json.loads((mlp_run / f"{name}.json").read_text()) for name in ("config", "result")
    )
    assert (config["format_version"], config["hidden"], config["classes"][3]) == (3, 32, "3")
    assert {
        "steps",
        "parameters",
        "validation_accuracy",
        "test_loss",
        "train_seconds",
        "step_ms",
    } < set(result)
    assert result["test_accuracy"] > 0.88
    header = (mlp_run / "metrics.csv").read_text().splitlines()[0]
    measures = "train_loss,train_accuracy,validation_loss,validation_accuracy"
    assert header == f"step,{measures},learning_rate,seconds"
    assert [row[0] for row in rows(mlp_run)[1:]] == ["0", "100", "200", "300"]
    assert len(RunFolder(mlp_run).read_layers()) == 4 * 4
    assert tf.train.latest_checkpoint(mlp_run / "checkpoints").endswith("ckpt-300")


@pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
def test_an_interrupted_run_resumes_bit_for_bit(tmp_path, mode):
    settings = {**BUSY, "mode": mode, "steps": 25, "validate_every": 10, "schedule": "one_cycle"}
    whole = train(tmp_path / "whole", **settings)
    training = tfraw.Training(tfraw.prepare(tmp_path / "broken", dataset=digits(), **settings))

    def interrupt_between_validations():
        for event in training:
            if 10 < event.step < 20:
                signal.raise_signal(signal.SIGTERM)

    with pytest.raises(Interrupted):
        interrupt_between_validations()
    assert 10 < training.runner.step < 20
    resumed = train(tmp_path / "broken", resume=True)
    assert_same_weights(whole, resumed)
    assert rows(whole.run_dir) == rows(resumed.run_dir)
    assert RunFolder(whole).read_layers() == RunFolder(resumed).read_layers()
    assert whole.test_loss == resumed.test_loss


def test_an_optimizers_own_variables_are_resumed_too(tmp_path):
    class Fading(SGD):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.strength = tf.Variable(1.0, trainable=False)

        def update(self, variable, gradient, rate):
            super().update(variable, gradient * self.strength.assign(0.9 * self.strength), rate)

    whole = train(tmp_path / "whole", **QUICK, optimizer=Fading, steps=6)
    train(tmp_path / "parts", **QUICK, optimizer=Fading, steps=3)
    assert_same_weights(whole, train(tmp_path / "parts", resume=True, optimizer=Fading, steps=6))


def test_validation_and_extension_never_change_the_weights(tmp_path):
    whole = train(tmp_path / "whole", **BUSY, mode="graph", steps=41, validate_every=100)
    train(tmp_path / "parts", **BUSY, mode="graph", steps=17, validate_every=7)
    shutil.move(tmp_path / "parts", tmp_path / "moved")
    assert_same_weights(whole, train(tmp_path / "moved", resume=True, steps=41))


def test_all_modes_draw_the_same_masks_and_none_in_evaluation():
    losses = []
    for settings in ({"mode": "eager"}, {"mode": "graph"}, {"mode": "xla"}, {"plain": True}):
        runner = runner_for(layers="dropout0.5", learning_rate=1e-12, **settings)
        one = digits().train.sample(1)  # so that only the masks vary
        losses.append([loss_of_steps(runner, 1, one) for _ in range(3)])
        logits = Evaluator(runner.network).logits(np.repeat(digits().test.inputs[:1], 2, axis=0))
        assert_close(logits[0], logits[1])
    assert len(set(np.round(losses[0], 4))) == 3
    assert_close(losses, [losses[0]] * 4)


@pytest.mark.parametrize("settings", [{"mode": "graph"}, {"mode": "xla"}, {"plain": True}], ids=str)
def test_the_step_and_the_evaluation_are_traced_once(tmp_path, monkeypatch, settings):
    setup = tfraw.prepare(
        tmp_path, dataset=digits(), model="logistic", steps=300, validate_every=77, **settings
    )
    calls, call = [], Logistic.__call__
    monkeypatch.setattr(Logistic, "__call__", lambda *x, **kw: calls.append(1) or call(*x, **kw))
    training = tfraw.Training(setup)
    assert sum(isinstance(event, Validation) for event in training) == 5
    assert training.runner.compiled.experimental_get_tracing_count() == 1
    assert len(calls) == 2  # the Python of the forward pass ran once for each


@pytest.mark.parametrize("count", [1, 256, 307])
def test_evaluation_counts_each_example_once(mlp_run, count):
    run, split = tfraw.open_run(mlp_run), digits().test.sample(count)
    assert len(split) % run.evaluator.batch_size
    w = weights_of(mlp_run)
    hidden = np.maximum(
        split.inputs.reshape(-1, 784) / 255 @ w["dense1_kernel"] + w["dense1_bias"], 0
    )
    logits = hidden @ w["output_kernel"] + w["output_bias"]
    score = run.evaluator.score(split)
    assert score.metric == np.mean(logits.argmax(1) == split.targets)
    assert_close(score.loss, reference.sparse_cross_entropy(logits, split.targets)[0].mean())
    confusion = run.task.details(score)["confusion"]
    assert np.array_equal(np.sum(confusion, 1), np.bincount(split.targets, minlength=10))


def test_layers_csv_describes_the_last_step(tmp_path):
    result = train(tmp_path, **QUICK, steps=5, learning_rate=0.25)
    kernel = RunFolder(result).read_layers()[-2]
    assert_close(kernel.weight_norm, np.linalg.norm(weights_of(result)["output_kernel"]))
    # Plain SGD moves by the rate times the gradient.
    assert kernel.update_ratio == pytest.approx(
        0.25 * kernel.gradient_norm / kernel.weight_norm, rel=0.01
    )


@pytest.mark.parametrize(
    "layers", ["conv4x3,batch_norm,relu,pool2,dropout0.1", "lstm8,antirectifier"]
)
def test_bfloat16_keeps_float32_weights_and_nearly_the_same_loss(layers):
    full, half = (
        runner_for(layers=layers, batch_size=16, precision=p) for p in ("float32", "bfloat16")
    )
    losses = [loss_of_steps(runner, 3) for runner in (full, half)]
    assert losses[0] != losses[1]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert {variable.dtype for variable in half.network.variables.values()} == {tf.float32}
    assert np.isfinite(Evaluator(half.network).score(digits().test.sample(9)).loss)


def test_penalties_join_the_loss():
    bare, penalised = runner_for(**QUICK), runner_for(**QUICK, l1=0.01, l2=0.1)
    kernel = bare.network.model.output_kernel.numpy()
    extra = loss_of_steps(penalised, 1) - loss_of_steps(bare, 1)
    assert_close(extra, 0.01 * np.abs(kernel).sum() + 0.1 * np.square(kernel).sum(), 1e-4)


def test_augmentation_touches_training_batches_only():
    bare, warped = (runner_for(**QUICK, **more).network for more in ({}, {"rotate": 20.0}))
    x = digits().test.inputs[:4]
    assert np.array_equal(bare(x), warped(x, key=ops.Key(0)))
    assert not np.allclose(bare(x), warped(x, training=True, key=ops.Key(0)))


def test_batch_norm_evaluates_correctly_after_50_steps():
    runner = runner_for(layers="conv8x3,batch_norm,relu,pool2,dense32,batch_norm,relu")
    loss_of_steps(runner, 50)
    test = digits().test
    moving = runner.network(test.inputs)
    of_the_batch = runner.network(test.inputs, training=True)
    assert np.mean(np.argmax(moving, 1) == np.argmax(of_the_batch, 1)) > 0.97
    losses = [
        np.mean(ops.sparse_cross_entropy(logits, test.targets)) for logits in (moving, of_the_batch)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


def test_patience_stops_early_and_keeps_the_best_weights(tmp_path):
    result = train(tmp_path, **QUICK, validate_every=10, patience=3)
    history = RunFolder(result).read_metrics()
    best = max(history, key=lambda row: (row.validation_accuracy, -row.validation_loss))
    assert result.steps == history[-1].step == best.step + 30 < 4000
    assert (result.best_step, result.validation_loss) == (best.step, best.validation_loss)
    assert tfraw.open_run(result).evaluator.score(digits().test).loss == result.test_loss


def test_a_non_finite_loss_stops_the_run_and_keeps_a_good_checkpoint(tmp_path):
    pattern = r"not finite at step \d: it began in .* \w+/dense/MatMul.*learning rate.*step 0"
    with pytest.raises(DivergedError, match=pattern):
        train(tmp_path, model="mlp", activation="leaky_relu", learning_rate=1e9, mode="graph")
    with pytest.warns(TfrawWarning, match="has not finished"):
        assert all(np.isfinite(weights).all() for weights in weights_of(tmp_path).values())
    assert not (tmp_path / "result.json").exists()


@pytest.mark.parametrize(
    ("mode", "root", "op"),
    [
        ("xla", tf.sqrt, "SqrtGrad"),
        *((mode, lambda h: h**0.5, "Pow") for mode in ("eager", "graph")),
    ],
)
def test_a_nan_gradient_under_a_finite_loss_is_traced_to_its_step_and_op(tmp_path, mode, root, op):
    model = functools.partial(MLP, hidden=8, activation=lambda h: tf.where(h > 0, root(h), 0.0))
    pattern = rf"gradient of dense1_kernel is not finite at step 1: .* backward op .* \({op}\)"
    with pytest.raises(DivergedError, match=pattern) as error:
        train(tmp_path, model=model, steps=30, mode=mode)
    assert "learning rate" not in str(error.value)


def test_a_late_nan_is_named_with_its_own_step(tmp_path):
    class Fragile(Logistic):
        def __call__(self, x, key):
            return super().__call__(x) + (tf.math.log(36.0 - float32(key.step)) if key else 0)

    def float32(step):
        return tf.cast(step, tf.float32)

    with pytest.raises(DivergedError, match=r"loss is not finite at step 37: .* \(Log\)\. Look"):
        train(tmp_path, model=Fragile, steps=100, validate_every=25)


class TestResuming:
    @pytest.fixture(scope="class")
    @classmethod
    def original(cls, tmp_path_factory):
        return train(
            tmp_path_factory.mktemp("run"),
            **QUICK,
            steps=20,
            validate_every=10,
            checkpoint_seconds=0,
        ).run_dir

    @pytest.fixture
    def run(self, original, tmp_path):
        return shutil.copytree(original, tmp_path / "run")

    def test_a_finished_run_is_left_alone(self, run):
        before = (run / "result.json").read_text()
        assert train(run, resume=True).steps == 20
        assert (run / "result.json").read_text() == before

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"learning_rate": 0.1}, "has `learning_rate=0.5`, not 0.1"),
            ({"steps": 10}, "cannot be cut"),
        ],
    )
    def test_conflicting_settings_are_named(self, run, settings, message):
        with pytest.raises(TfrawError, match=message):
            train(run, resume=True, **settings)

    def test_changed_data_is_named(self, run):
        with pytest.raises(TfrawError, match=r"train split .* has changed .* from 1003 examples"):
            tfraw.train(run, resume=True, dataset="mnist")

    def test_a_schedule_cannot_be_extended(self, tmp_path):
        train(tmp_path, **QUICK, steps=2, schedule="cosine")
        with pytest.raises(TfrawError, match="laid out for 2 steps"):
            train(tmp_path, resume=True, steps=4)

    @pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
    @pytest.mark.parametrize(
        "damage",
        [lambda data: data[:40], lambda data: data[:30] + b"????" + data[34:]],
        ids=["cut", "changed"],
    )
    def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(
        self, original, run, suffix, damage
    ):
        (run / "result.json").unlink()
        file = run / "checkpoints" / f"ckpt-20.{suffix}"
        file.write_bytes(damage(file.read_bytes()))
        with pytest.warns(TfrawWarning, match="ckpt-20 is damaged; using .*ckpt-19"):
            train(run, resume=True)
        assert_same_weights(run, original)
        assert rows(run) == rows(original)

    def test_a_torn_row_is_dropped(self, original, run):
        (run / "result.json").unlink()
        with (run / "metrics.csv").open("a") as file:
            file.write("1")
        train(run, resume=True)
        assert rows(run) == rows(original)

    def test_two_processes_cannot_write_one_folder(self, run):
        with RunFolder(run).locked(), pytest.raises(TfrawError, match="another process"):
            train(run, resume=True, steps=30)

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"format_version": 4}, "format_version 4"),
            ({"model": "mlp", "hidden": 4, "activation": "relu"}, "does not fit this model"),
            ({"seed": "x"}, "config.json is damaged"),
        ],
    )
    def test_an_edited_config_is_refused(self, run, change, message):
        config = run / "config.json"
        config.write_text(json.dumps({**json.loads(config.read_text()), **change}))
        with pytest.raises(TfrawError, match=message):
            tfraw.open_run(run)
