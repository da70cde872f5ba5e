"""Run a traced float32 function again in float64, where finite differences are sharp."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf


def float64_copies(variables: Iterable[tf.Variable]) -> dict[int, tf.Variable]:
    """A copy of each variable, by the `id` of the handle that a graph knows it by."""
    return {id(each.handle): tf.Variable(_widened(each.read_value())) for each in variables}


def in_float64(function: Any, copies: Mapping[int, tf.Variable]) -> Callable[[], Any]:
    """A concrete function of no arguments, with float64 for every float, on `float64_copies`."""
    definition = function.graph.as_graph_def()
    # Its loops, branches and calls are functions, which the runtime must learn under new names.
    inner_names = [each.signature.name for each in definition.library.function]
    _widen(definition, {name: f"{name}_{uuid.uuid4().hex}" for name in inner_names})
    tf.graph_util.import_graph_def(type(definition)(library=definition.library))

    @tf.function(autograph=False)
    def run() -> Any:
        captured = {
            inner.name: tf.identity(copies[id(x)].handle if id(x) in copies else _widened(x))
            for x, inner in function.graph.captures
        }
        names = [tensor.name for tensor in function.graph.outputs]
        found = iter(tf.graph_util.import_graph_def(definition, captured, names) or ())
        outputs = function.structured_outputs
        return tf.nest.map_structure(lambda y: None if y is None else next(found), outputs)

    return run


def _wide(dtype: tf.DType) -> tf.DType:
    return tf.float64 if dtype.is_floating else tf.complex128 if dtype.is_complex else dtype


def _widened(tensor: tf.Tensor) -> tf.Tensor:
    return tensor if _wide(tensor.dtype) == tensor.dtype else tf.cast(tensor, _wide(tensor.dtype))


def _widen(message: Any, renamed: Mapping[str, str]) -> None:
    """Widen each type and constant in a part of a GraphDef, and rename its functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        if (dtype := _wide(tf.as_dtype(message.dtype))) != message.dtype:
            values = tf.make_ndarray(message).astype(dtype.as_numpy_dtype)
            message.CopyFrom(tf.make_tensor_proto(values))
        return
    for entry, value in message.ListFields():
        if entry.name == "experimental_type":  # a hint that names the old types
            message.ClearField(entry.name)
        elif entry.name == "name" and value in renamed:
            message.name = renamed[value]
        elif entry.enum_type and entry.enum_type.name == "DataType":
            if isinstance(value, int):
                setattr(message, entry.name, _wide(tf.as_dtype(value)).as_datatype_enum)
            else:
                value[:] = [_wide(tf.as_dtype(each)).as_datatype_enum for each in value]
        elif entry.message_type:
            children = value.values() if isinstance(value, Mapping) else value
            for child in children if isinstance(children, Iterable) else [value]:
                if hasattr(child, "DESCRIPTOR"):  # a map may hold plain numbers or names
                    _widen(child, renamed)
