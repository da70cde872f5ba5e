"""Build and call a model that a user wrote: any `tf.Module`, from a file or from Python."""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfraw.custom_code import blamed_on, load_from_file
from tfraw.data.dataset import Preprocessing
from tfraw.errors import TfrawError
from tfraw.layers.layer import accepted, parameters_of


def build(maker: Any, data: Preprocessing, seed: int, dtype: tf.DType) -> tf.Module:
    """Call a class with the arguments that it takes. A module already built is used as it is."""
    maker = load_from_file(maker) if isinstance(maker, str) else maker
    if isinstance(maker, tf.Module):
        return maker
    if hasattr(maker, "trainable_weights"):
        raise TfrawError("a Keras model cannot train here; write a tf.Module, from tfraw.layers")
    name = getattr(maker, "__name__", "the model")

    def in_dtype(make_variable: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
        value = options["initial_value"]
        value = tf.convert_to_tensor(value() if callable(value) else value, options.get("dtype"))
        if value.dtype == tf.float32:  # a class that takes no dtype can still be gradchecked
            value = tf.cast(value, dtype)
        return make_variable(**{**options, "initial_value": value, "dtype": None})

    input_shape, classes, vocabulary = data.shape, data.task.output_shape[-1], data.vocabulary
    tf.random.set_seed(seed)  # for a class that draws its weights without a seed of its own
    with blamed_on(f"building {name}"), tf.variable_creator_scope(in_dtype):
        parameters = parameters_of(maker)
        # The first two may have any name, such as num_classes.
        sizes = dict(zip(parameters, (input_shape, classes), strict=False))
        sizes = {key: value for key, value in sizes.items() if _is_required(parameters[key])}
        known = {"input_shape": input_shape, "classes": classes, "num_classes": classes}
        offered = {**sizes, **known, "seed": seed, "dtype": dtype, "vocabulary": len(vocabulary)}
        module = maker(**{key: offered[key] for key in accepted(maker, set(offered))})
    if not isinstance(module, tf.Module):
        raise TfrawError(f"{name} gave a {type(module).__name__}; a model must be a tf.Module")
    return module


def with_layer_signature(model: tf.Module) -> Callable[..., tf.Tensor]:
    """Only a custom model needs AutoGraph, since it may branch on a tensor."""
    takes = accepted(model, {"training", "key"}) if callable(model) else []

    def call(x: tf.Tensor, **offered: Any) -> tf.Tensor:
        doing, apply = f"calling {type(model).__name__}", _apply
        if not tf.executing_eagerly():
            apply = tf.autograph.to_graph(_apply)
            doing += (
                " to trace a graph (only training and predicting with `mode=eager` have values)"
            )
        if "key" in takes and offered["key"] is None:
            doing += ", in evaluation, where key is None (use it only if training)"
        if x.shape[0] is None:
            doing += ", when x.shape[0] is None (use tf.shape(x)[0], or -1),"
        with blamed_on(doing):
            outputs = apply(model, x, {name: offered[name] for name in takes})
        if not tf.is_tensor(outputs):
            raise TfrawError(
                f"{type(model).__name__} returns a {type(outputs).__name__}; expected one tensor, "
                "the logits or the predicted values. Give anything else from another method"
            )
        return outputs

    return call


def takes_one_input(model: tf.Module) -> bool:
    """Whether it can be called with a batch alone, and with `training` and `key` if it asks."""
    parameters = parameters_of(model).values() if callable(model) else ()
    others = [each for each in parameters if each.name not in ("training", "key")]
    return bool(others) and not any(map(_is_required, others[1:]))


def _apply(model: tf.Module, x: tf.Tensor, keywords: dict[str, Any]) -> tf.Tensor:
    return model(x, **keywords)


def _is_required(parameter: inspect.Parameter) -> bool:
    return (
        parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    )
