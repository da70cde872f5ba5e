import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfraw import TfrawError
from tfraw.config.parsing import parse
from tfraw.config.plan import plan, require_memory
from tfraw.config.words import KINDS
from tfraw.models import Stack

MNIST = ((28, 28, 1), 10)


def test_shapes_are_inferred_and_the_ending_is_added():
    planned = plan("Conv32x3:same:stride=2, batch_norm,relu,pool2,dense128", *MNIST)
    assert [(layer.name, layer.output_shape) for layer in planned] == [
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
        plan(text, *MNIST)
    problem, stack, underline = str(error.value).splitlines()
    assert message in problem
    assert stack[underline.index("^") : len(underline)] == word


@pytest.mark.parametrize(
    "text", ["embedding8", "embedding8,batch_norm,lstm4", "embedding8,lstm4:sequences,dense3"]
)
def test_no_layer_may_see_a_texts_padding(text):
    with pytest.raises(TfrawError, match="padding"):
        plan(text, (20,), 2, vocabulary=50)


def test_a_stack_too_large_for_memory_is_refused_with_its_shapes():
    with pytest.raises(TfrawError, match=r"conv1 \[26, 26, 4096\].*GB"):
        require_memory(plan("conv4096x3,dense1000000", *MNIST), batch_size=128)


pieces = st.sampled_from(
    [*KINDS, "output", *"0123456789x:,=.- ", "same", "stride", "init", "nan", "1e999"]
)


@settings(max_examples=500)
@given(st.lists(pieces | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_is_planned_or_refused_in_plain_words(text):
    try:
        planned = plan(text, *MNIST)
    except TfrawError as error:
        assert "`layers`" in str(error)  # noqa: PT017
    else:
        assert planned[-1].output_shape == (10,)
        assert len(planned) >= len(parse(text))


windows = st.builds(
    "{}{}:{}:stride={}".format,
    st.sampled_from(["conv3x", "pool", "avg_pool"]),
    st.integers(1, 3),
    st.sampled_from(["same", "valid"]),
    st.integers(1, 2),
)


@given(
    st.lists(
        windows | st.just("conv2x2:dilation=2") | st.just("antirectifier"), min_size=1, max_size=3
    )
)
def test_the_planned_shapes_are_those_that_tensorflow_gives(words):
    shape = (23, 19, 2)
    stack, x = Stack(shape, 3, layers=",".join(words)), tf.zeros([1, *shape])
    for planned in plan(",".join(words), shape, 3):
        x = getattr(stack, planned.name)(x)
        assert x.shape[1:] == planned.output_shape
        assert sum(map(np.size, getattr(stack, planned.name).variables)) == planned.parameters
