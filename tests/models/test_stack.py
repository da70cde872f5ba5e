import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfraw
from tests.fixtures import digits
from tfraw import TfrawError
from tfraw.models import Stack
from tfraw.models.layer_specs import LAYER_TYPES
from tfraw.models.parsing import parse

MNIST = ((28, 28, 1), 10)


def shapes_of(stack, shape):
    x = tf.zeros([1, *shape])
    return [(name, tuple((x := getattr(stack, name)(x)).shape[1:])) for name in stack.names]


def test_shapes_are_inferred_and_the_ending_is_added():
    stack = Stack(*MNIST, layers="Conv32x3:same:stride=2, batch_norm,relu,pool2,dense128")
    assert shapes_of(stack, MNIST[0]) == [
        ("conv1", (14, 14, 32)),
        ("batch_norm1", (14, 14, 32)),
        ("relu1", (14, 14, 32)),
        ("pool1", (7, 7, 32)),
        ("flatten1", (1568,)),
        ("dense1", (128,)),
        ("output", (10,)),
    ]


@pytest.mark.parametrize(
    ("text", "word", "message"),
    [
        ("conv32x3,rleu,pool2", "rleu", "did you mean 'relu'"),
        ("relu,conv32", "conv32", "takes filters and size, as in conv32x3"),
        ("dense0", "dense0", "units is '0'"),
        ("relu,dropout1.5", "dropout1.5", "rate is '1.5'"),
        ("conv8x3:strid=2", "conv8x3:strid=2", "did you mean 'stride'"),
        ("dense8:init=foo", "dense8:init=foo", "glorot_uniform"),
        ("output,relu", "output", "must come last"),
        ("pool4,pool4,pool2", "pool2", "pool1 [7, 7, 1] -> pool2 [1, 1, 1]"),
        ("dense8,conv8x3", "conv8x3", "[samples, height, width, channels], and gets [samples, 8]"),
        ("dense8,lstm8", "lstm8", "[samples, time steps, features]"),
        ("embedding8", "embedding8", "needs text"),
    ],
)
def test_a_mistake_is_underlined(text, word, message):
    with pytest.raises(TfrawError) as error:
        Stack(*MNIST, layers=text)
    problem, stack, underline = str(error.value).splitlines()
    assert message in problem
    assert stack[underline.index("^") : len(underline)] == word


@pytest.mark.parametrize(
    "text", ["embedding8", "embedding8,batch_norm,lstm4", "embedding8,lstm4:sequences,dense3"]
)
def test_no_layer_may_see_a_texts_padding(text):
    with pytest.raises(TfrawError, match="padding"):
        Stack((20,), 2, layers=text, vocabulary=50)


@pytest.mark.parametrize(
    ("settings", "parameters"),
    [
        ({"layers": "conv4096x3,dense1000000"}, "2,768,907,040,970"),
        ({"layers": "lstm1000000"}, "4,000,126,000,010"),
        ({"model": "mlp", "hidden": 2_000_000_000}, "1,590,000,000,010"),
        ({"model": "cnn", "batch_size": 50_000_000}, "3,274,634"),
        ({"layers": "lstm64", "batch_size": 50_000_000}, "24,458"),
    ],
)
def test_a_network_too_large_for_memory_is_refused_unbuilt(tmp_path, settings, parameters):
    with pytest.raises(TfrawError, match=f"of {parameters} parameters needs about .* GB"):
        tfraw.train(tmp_path / "run", dataset=digits(), **settings)
    assert not (tmp_path / "run").exists()


pieces = st.sampled_from(
    [*LAYER_TYPES, "output", *"0123456789x:,=.- ", "same", "stride", "init", "nan", "1e999"]
)


@settings(max_examples=300)
@given(text=st.lists(pieces | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_is_built_or_refused_in_plain_words(text):
    try:
        with tf.Graph().as_default():  # so that no size is too large
            stack = Stack(*MNIST, layers=text)
    except TfrawError as error:
        assert "`layers`" in str(error)  # noqa: PT017
    else:
        assert stack.output.kernel.shape[1] == 10
        assert len(stack.names) >= len(parse(text))


windows = st.builds(
    "{}{}:{}:stride={}".format,
    st.sampled_from(["conv3x", "pool", "avg_pool"]),
    st.integers(1, 3),
    st.sampled_from(["same", "valid"]),
    st.integers(1, 2),
)


@given(
    specs=st.lists(windows | st.sampled_from(["conv2x2:dilation=2", "antirectifier"]), max_size=3)
)
def test_any_stack_of_windows_runs(specs):
    stack = Stack((23, 19, 2), 3, layers=",".join([*specs, "rnn2:sequences"]))
    assert stack(tf.ones([2, 23, 19, 2])).shape == (2, 3)
