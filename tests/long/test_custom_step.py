"""A custom step gets all that the built-in one gets."""

import csv
import signal

import numpy as np
import pytest
import tensorflow as tf

import tfraw
from tests.fixtures import assert_same_weights, digits, weights_of
from tfraw import TfrawError, layers, ops, optimizers
from tfraw.errors import DivergedError, Interrupted, TfrawWarning
from tfraw.study import curves, profile


class Rivals(tf.Module):
    def __init__(self, seed):
        self.forger = layers.Dense(2, 784, ops.Key(seed))
        self.critic = layers.Dense(784, 1, ops.Key(seed).fold(1))
        self.first = optimizers.Adam(self.forger.trainable_variables)
        self.second = optimizers.SGD(self.critic.trainable_variables, 1e-3, momentum=0.9)


def rivalry(model, batch, key):
    with tf.GradientTape(persistent=True) as tape:
        forged = tf.reduce_mean(model.critic(model.forger(ops.normal([4, 2], key))))
        gap = forged - tf.reduce_mean(model.critic(ops.flatten(batch.inputs)))
        doubt = -forged
    gradients = (
        tape.gradient(doubt, model.first.variables),
        tape.gradient(gap, model.second.variables),
    )
    model.first.apply(gradients[0])
    model.second.apply(gradients[1])
    return {"gap": gap, "brightest": tf.reduce_max(batch.inputs), "taken": model.first.step}


class Classifier(tf.Module):
    def __init__(self, seed):
        self.dropout, self.dense = layers.Dropout(0.1), layers.Dense(784, 10, ops.Key(seed))
        self.optimizer = optimizers.Adam(self.trainable_variables)

    def __call__(self, x, training, key):
        return self.dense(self.dropout(ops.flatten(x), training, key))


def supervised(model, batch, key):
    done = tfraw.train_step(model, ops.sparse_cross_entropy, model.optimizer, batch, key)
    return {"loss": done.loss, "accuracy": ops.accuracy(done.outputs, batch.targets)}


def train(folder, model=Rivals, step=rivalry, **settings):
    settings = {"steps": 20, "validate_every": 10, "batch_size": 16, **settings}
    return tfraw.train(folder, model=model, step=step, dataset=digits(), **settings)


def rows_of(run):
    with (run.run_dir / "metrics.csv").open(encoding="utf-8") as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    return train(tmp_path_factory.mktemp("rivals"))


def test_its_scalars_are_logged_as_means_and_drawn(rivals):
    rows = rows_of(rivals)
    assert list(rows[0]) == ["step", "gap", "brightest", "taken"]
    assert [(row["brightest"], row["taken"]) for row in rows] == [
        ("", ""), ("1.0", "5.5"), ("1.0", "15.5"),
    ]  # fmt: skip
    assert (rivals.scalars["taken"], rivals.test_loss) == (15.5, None)
    assert [axes.get_title() for axes in curves.curves(rivals).axes] == list(rivals.scalars)
    assert "gap curves" in tfraw.report(rivals).read_text(encoding="utf-8")


def test_a_model_that_cannot_predict_opens_and_says_so(rivals):
    assert tfraw.open_run(rivals).model.first.step == 20
    with pytest.raises(
        TfrawError, match="needs a model that predicts, and <Rivals> has no __call__"
    ):
        tfraw.evaluate(rivals, digits())


@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_every_mode_trains_alike(rivals, mode, tmp_path):
    found, expected = weights_of(train(tmp_path, mode=mode)), weights_of(rivals)
    tf.nest.map_structure(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), found, expected)


def test_ctrl_c_saves_and_it_resumes_bit_for_bit(rivals, tmp_path):
    code = {"model": Rivals, "dataset": digits()}
    settings = {"steps": 20, "validate_every": 10, "batch_size": 16}

    def interrupt():
        for event in tfraw.Training(tfraw.prepare(tmp_path, step=rivalry, **code, **settings)):
            if event.step > 10:
                signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted, match=r"stopped at step 1\d"):
        interrupt()
    with pytest.raises(TfrawError, match="this run has a custom step"):
        tfraw.train(tmp_path, resume=True, **code)
    with pytest.raises(TfrawError, match="return the same names"):
        tfraw.train(tmp_path, resume=True, step=lambda *all: {**rivalry(*all), "more": 1.0}, **code)
    resumed = tfraw.train(tmp_path, resume=True, step=rivalry, **code)
    assert_same_weights(resumed, rivals)
    assert rows_of(resumed) == rows_of(rivals)


def test_the_built_in_step_is_one_such_function(tmp_path):
    theirs = train(tmp_path / "custom", Classifier, supervised, shift=1)
    ours = train(tmp_path / "built-in", Classifier, None, shift=1)
    np.testing.assert_equal(*(weights_of(run)["dense/kernel"] for run in (theirs, ours)))
    assert theirs.test_accuracy == ours.test_accuracy > 0.3
    assert rows_of(theirs)[-1]["train_loss"] == rows_of(ours)[-1]["train_loss"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda w, n: tf.math.log(3 - n + 0 * w),
            r"the loss is not finite at step 4: .* forward op .*Log",
        ),
        (
            lambda w, n: tf.sqrt(tf.abs(3 - n) * w),
            r"at step 4: it began in the backward op .*SqrtGrad",
        ),
    ],
)
def test_a_nan_is_traced_to_its_step_and_op(spoil, message, tmp_path):
    def step(model, batch, key):
        with tf.GradientTape() as tape:
            size = sum(tf.reduce_sum(v * v) for v in model.first.variables)
            loss = spoil(size, tf.cast(model.first.step, tf.float32))
        model.first.apply(tape.gradient(loss, model.first.variables))
        return {"loss": loss}

    with pytest.raises(DivergedError, match=message):
        train(tmp_path, step=step)


def test_the_study_tools_see_it(rivals, monkeypatch):
    monkeypatch.setattr(profile, "_SECONDS", 0.01)
    run = tfraw.open_run(rivals)
    parts = {each.part for each in tfraw.graph(run, part="step", step=rivalry).operations}
    assert {"forward", "gradient", "update"} <= parts
    assert "rivalry" in tfraw.graph(run, part="step", stage="python", step=rivalry).text
    found = tfraw.profile(run, step=rivalry)
    assert any(kernel.gflops and kernel.part == "gradient" for kernel in found.kernels)
    assert run.model.first.step == 20


def test_from_the_command_line(command):
    code = (f"--model={__file__}:Rivals", f"--step={__file__}:rivalry")
    ran = command(*code, "--steps=4", "--max_examples=50", "--run_dir=run")
    assert ran.status == 0, ran.err
    assert ran.out.splitlines()[-1].startswith("step 4, gap ")
    assert command(*code, "--run_dir=run", "--resume", "--steps=6").status == 0
    assert "use --steps" in command("--step=100").err


STRAY = tf.Variable(0.0, name="stray")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": lambda *_: tf.constant(1.0)}, "expected a dict of scalars"),
        ({"step": lambda _, batch, key: {"x": batch.inputs}}, "expected one number"),
        ({"step": lambda *_: {"seconds": 1.0}}, "cannot name a column"),
        ({"step": lambda *_: {"=1+1": 1.0}}, "cannot name a column"),
        ({"step": lambda *_: {"x": STRAY.assign_add(1.0)}}, r"does not hold \(stray"),
        ({"step": lambda model, batch: {}}, r"must take \(model, batch, key\)"),
        ({"step": lambda *_: {"x": tf.constant("a")}}, "is text"),
        ({"step": lambda m, *_: m.first.apply([(1.0, 1.0)] * 2)}, "no pairs"),
        ({"step": 100}, "use `steps`"),
        ({"learning_rate": 0.1}, "belongs to the built-in step"),
        ({"patience": 2}, "has no validation score"),
        ({"model": "cnn"}, "needs a custom `model`"),
        ({"step": None}, "has no __call__"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(TfrawError, match=message):
        train(tmp_path / "run", **changes)
    assert not (tmp_path / "run").exists()
    assert STRAY == 0


def test_a_model_that_nearly_fits_the_task_is_not_passed_over_in_silence(tmp_path):
    class Short(Rivals):
        def __call__(self, x):
            return self.critic(ops.flatten(x))

    with pytest.warns(
        TfrawWarning, match=r"neither validated nor tested: .* \(2, 1\), not \(2, 10\)"
    ):
        train(tmp_path, Short, steps=2)


def test_a_step_may_log_nothing(tmp_path):
    result = train(tmp_path, step=lambda *_: {}, steps=2)
    assert rows_of(result)[-1] == {"step": "2"}
    assert curves.save_curves(result).is_file()
