"""Each optimizer follows an independent implementation for 100 steps."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.ops.checking import assert_close
from tfraw import TfrawError, ops, tuned
from tfraw.optimizers import SGD, Adam, AdamW, Muon, RMSprop, schedules
from tfraw.tuned import updates

START, TARGET = np.random.default_rng(0).normal(size=[2, 4, 3])
v1 = tf.compat.v1.train


@pytest.fixture(autouse=True)
def _small_updates_are_compiled_too(monkeypatch):
    monkeypatch.setattr(updates, "_LARGE", 1)


def loss_of(weights):
    return tf.reduce_sum((weights - TARGET) ** 2 + tf.sin(3 * weights))


def gradient_at(weights):
    return 2 * (weights - TARGET) + 3 * np.cos(3 * weights)


def path_of(make, mode="eager"):
    """The weights after each of 100 steps. `make` gives the function that applies a gradient."""
    weights = tf.Variable(START)
    apply = make(weights)

    def step():
        with tf.GradientTape() as tape:
            loss = loss_of(weights)
        apply(tape.gradient(loss, weights))
        return tf.identity(weights)

    step = (
        step if mode == "eager" else tf.function(step, jit_compile=mode == "xla", autograph=False)
    )
    with tuned.using(tuned.choose(mode)):
        return np.array([step() for _ in range(100)])


def ours(rule, *args, **options):
    def make(weights):
        optimizer = rule([weights], *args, **options)
        return lambda gradient: optimizer.apply([gradient])

    return make


def theirs(optimizer):
    return lambda weights: lambda gradient: optimizer.apply_gradients([(gradient, weights)])


def rmsprop_in_numpy():
    # Keras 3 and TensorFlow 1 put epsilon under the root, so neither is an exact oracle.
    weights, square, path = START, 0, []
    for _ in range(100):
        gradient = gradient_at(weights)
        square = 0.9 * square + 0.1 * gradient**2
        path.append(weights := weights - 1e-3 * gradient / (np.sqrt(square) + 1e-8))
    return np.array(path)


decaying = keras.optimizers.schedules.InverseTimeDecay(0.05, decay_steps=1, decay_rate=0.1)
CASES = {
    "sgd": (ours(SGD, 0.01), lambda: v1.GradientDescentOptimizer(0.01)),
    "momentum": (ours(SGD, 0.01, momentum=0.9), lambda: keras.optimizers.SGD(0.01, 0.9)),
    "nesterov with decay": (
        ours(
            SGD, schedules.schedule("constant", 0.05, 100, decay=0.1), momentum=0.8, nesterov=True
        ),
        lambda: keras.optimizers.SGD(decaying, 0.8, nesterov=True),
    ),
    "adam": (ours(Adam, 0.01), lambda: v1.AdamOptimizer(0.01)),
    "adam, other betas": (
        ours(Adam, 0.01, beta1=0.8, beta2=0.95),
        lambda: v1.AdamOptimizer(0.01, 0.8, 0.95),
    ),
    "muon, on a thin matrix": (
        ours(Muon, 0.01, weight_decay=0.5),
        lambda: keras.optimizers.AdamW(0.01, 0.5, epsilon=1e-8),
    ),
    "adamw": (
        ours(AdamW, 0.01, weight_decay=0.5),
        lambda: keras.optimizers.AdamW(0.01, 0.5, epsilon=1e-8),
    ),
    "clipped": (
        ours(SGD, 0.01, clip_norm=2.0),
        lambda: keras.optimizers.SGD(0.01, global_clipnorm=2.0),
    ),
}
modes = pytest.mark.parametrize("mode", ["eager", "plain", "graph", "xla"])


@pytest.mark.parametrize("case", CASES)
def test_it_tracks_an_independent_implementation(case):
    make, make_oracle = CASES[case]
    expected = path_of(theirs(make_oracle()))
    for mode in ("eager", "plain", "graph", "xla"):
        assert_close(path_of(make, mode), expected, 2e-5)


@modes
def test_rmsprop_tracks_its_equations_in_numpy(mode):
    assert_close(path_of(ours(RMSprop, 1e-3), mode), rmsprop_in_numpy(), 1e-9)


def test_the_comparison_catches_a_missing_bias_correction():
    class Uncorrected(Adam):
        def update(self, variable, gradient, rate, mean, square):
            mean.assign(0.9 * mean + 0.1 * gradient)
            square.assign(0.999 * square + 0.001 * gradient**2)
            variable.assign_sub(rate * mean / (tf.sqrt(square) + 1e-8))

    with pytest.raises(AssertionError):
        assert_close(
            path_of(ours(Uncorrected, 0.01)), path_of(theirs(v1.AdamOptimizer(0.01))), 2e-5
        )


@pytest.mark.parametrize("clip_norm", [None, 0.5])
@pytest.mark.parametrize(
    ("rule", "options"),
    [(SGD, {}), (SGD, {"momentum": 0.9}), (RMSprop, {}), (Adam, {}), (AdamW, {})],
)
def test_a_sparse_gradient_with_repeated_indices_acts_as_its_dense_form(rule, options, clip_norm):
    def trained(look_up):
        table = tf.Variable(START)
        optimizer = rule([table], 0.1, clip_norm=clip_norm, **options)

        @tf.function(autograph=False)
        def step(ids):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sin(look_up(ids, table)))
            optimizer.apply([tape.gradient(loss, table)])

        for ids in ([1, 1, 1, 3], [0, 3, 3, 0], [1, 1, 1, 1]):
            step(tf.constant(ids))
        return table.numpy()

    assert_close(
        trained(ops.embedding),
        trained(lambda ids, table: tf.one_hot(ids, 4, dtype=tf.float64) @ table),
    )


@pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
@pytest.mark.parametrize("shape", [(3, 3, 4, 17), (16, 40)], ids=str)
def test_muon_moves_the_singular_values_that_numpy_finds(mode, shape):
    expected, *gradients = np.random.default_rng(0).normal(size=[6, *shape])
    kernel, momentum = tf.Variable(expected), 0
    apply = Muon([kernel], 0.1, beta1=0.8, weight_decay=0.5).apply
    apply = apply if mode == "eager" else tf.function(apply, jit_compile=mode == "xla")
    for gradient in gradients:
        apply([tf.constant(gradient)])
        momentum = 0.8 * momentum + gradient
        matrix = (gradient + 0.8 * momentum).reshape(-1, shape[-1])
        left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
        for _ in range(5):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        assert 0.6 < values.min() < values.max() < 1.2
        step = 0.2 * np.sqrt(max(matrix.shape)) * (left * values @ right).reshape(shape)
        expected = expected - 0.1 * (step + 0.5 * expected)
    assert_close(kernel, expected)


def test_muon_stays_put_without_a_gradient():
    kernel = tf.Variable(tf.ones([16, 16]))
    Muon([kernel], weight_decay=0).apply([tf.zeros([16, 16])])
    assert_close(kernel, np.ones([16, 16]))


def test_adamw_leaves_biases_undecayed():
    kernel, bias = tf.Variable([[1.0]]), tf.Variable([1.0])
    AdamW([kernel, bias], 0.1, weight_decay=0.5).apply([tf.zeros([1, 1]), tf.zeros([1])])
    assert_close([kernel[0, 0], bias[0]], [0.95, 1.0])


def test_a_constraint_follows_each_update():
    weights = tf.Variable([0.1, 5.0], constraint=tf.nn.relu)
    SGD([weights], 1.0).apply([tf.ones([2])])
    assert_close(weights, [0, 4])


def test_a_missing_gradient_names_its_variable():
    optimizer = SGD({"used": tf.Variable(1.0), "head/unused": tf.Variable(1.0)})
    with pytest.raises(TfrawError, match="no gradient reaches head/unused"):
        optimizer.apply([tf.constant(1.0), None])


@pytest.mark.parametrize("rule", [Adam, functools.partial(SGD, momentum=0.9), RMSprop, Muon])
def test_a_module_that_holds_an_optimizer_is_saved_with_its_step_and_slots(rule, tmp_path):
    def learner():
        module = tf.Module()
        module.weights = tf.Variable([1.0, 2.0])
        module.optimizer = rule([module.weights], 0.1)
        return module

    first, second = learner(), learner()
    for _ in range(3):
        first.optimizer.apply([first.weights * 2])
    path = tf.train.Checkpoint(first).write(tmp_path / "state")
    tf.train.Checkpoint(second).read(path).assert_consumed()
    for each in (first, second):
        each.optimizer.apply([each.weights * 2])
    assert second.optimizer.step == 4
    assert np.array_equal(first.weights, second.weights)
    assert len(second.trainable_variables) == 1


@pytest.mark.parametrize("rule", [SGD, Adam])
def test_a_variable_as_the_learning_rate_is_read_at_every_step(rule):
    weights, rate = tf.Variable([0.0]), tf.Variable(0.5, trainable=False)
    optimizer = rule([weights], rate)
    step = tf.function(lambda: optimizer.apply([tf.ones([1])]))
    step()
    rate.assign(0.25)
    step()
    np.testing.assert_allclose(weights, [-0.75], rtol=1e-4)


@pytest.mark.parametrize("name", ["embedding", "words/table", "output_kernel", "output/kernel"])
def test_muon_leaves_embeddings_and_logits_to_adamw(name):
    gradient = tf.random.stateless_normal([97, 128], [0, 0])
    named, hidden, twin = (tf.Variable(tf.ones([97, 128])) for _ in range(3))
    Muon({name: named, "dense1/kernel": hidden}).apply([gradient] * 2)
    AdamW([twin]).apply([gradient])
    assert np.array_equal(named, twin)
    assert not np.allclose(hidden, twin)
