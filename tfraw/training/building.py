"""From settings to the core's objects, a model and an optimizer, if they fit in memory."""

import functools
import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import tensorflow as tf

from tfraw import devices, memory, models, ops, optimizers
from tfraw.config.settings import OPTIMIZERS, Settings
from tfraw.custom_code import load_from_file
from tfraw.data.dataset import Preprocessing
from tfraw.errors import TfrawError, TfrawWarning
from tfraw.layers import named_variables
from tfraw.layers.initializers import zeros
from tfraw.optimizers.schedules import schedule
from tfraw.training import custom_checks, custom_model
from tfraw.training.freezing import freeze
from tfraw.training.network import Network

_MODELS = {"logistic": models.Logistic, "mlp": models.MLP, "cnn": models.CNN, "gpt": models.GPT}
_PUBLISHED = {"gpt2": models.GPT2, "llama": models.Llama, "resnet": models.ResNet}
_OPTIMIZERS = {
    "sgd": optimizers.SGD,
    "rmsprop": optimizers.RMSprop,
    "adam": optimizers.Adam,
    "adamw": optimizers.AdamW,
    "muon": optimizers.Muon,
}
_BYTES_PER_PARAMETER = 20  # in float32: the weight, its gradient, two slots and a copy
BYTES_TO_LOAD = 8  # of a parameter: as it is built, and as it is read


@devices.errors_explained()
def build_network(
    settings: Settings,
    data: Preprocessing,
    custom: Mapping[str, Any] | None = None,
    dtype: tf.DType = tf.float32,
    will_train: bool = False,
) -> Network:
    """`custom` has the user's model, optimizer or task. The settings alone run no file."""
    custom = custom or {}
    if "model" in custom:
        model = custom_model.build(custom["model"], data, settings.seed, dtype)
        forward = custom_model.with_layer_signature(model)
    else:
        if will_train or not settings.sizes:  # only to hold a published network takes far less
            require_memory(without_weights(settings, data, dtype))
        forward = model = _built_in(settings, data, dtype)
    kind = custom.get("task", type(data.task))
    kind = load_from_file(kind, "task") if isinstance(kind, str) else kind
    task = kind(**{**vars(data.task), "smoothing": settings.label_smoothing})
    variables, trainable = named_variables(model), freeze(model, settings.freeze)
    network = Network(model, forward, task, variables, trainable, settings, data, custom, dtype)
    if settings.step and (reason := custom_checks.why_unscored(network)):
        if will_train and custom_model.takes_one_input(model):  # so it may be a slip
            warnings.warn(f"it is neither validated nor tested: {reason}", TfrawWarning, 2)
        return replace(network, forward=functools.partial(_refuse, reason), is_scored=False)
    if custom.keys() & {"model", "task"} and (flaw := custom_checks.flaw_of(network)):
        if will_train:
            raise TfrawError(flaw)
        warnings.warn(flaw, TfrawWarning, stacklevel=2)
    return network


def _refuse(reason: str, *_: Any, **__: Any) -> NoReturn:
    raise TfrawError(
        f"this needs a model that predicts, and {reason}. For its weights, use "
        "tfraw.open_run(run, model).model"
    )


def without_weights(
    settings: Settings, data: Preprocessing, dtype: tf.DType = tf.float32
) -> tf.Module:
    with tf.Graph().as_default():  # where a variable has its shape, and takes no memory yet
        return _built_in(settings, data, dtype)


def _built_in(settings: Settings, data: Preprocessing, dtype: tf.DType) -> tf.Module:
    outputs, seed, tokens = data.task.output_shape, settings.seed, len(data.vocabulary)
    if layers := settings.layers:
        return models.Stack(data.shape, outputs, seed, dtype, layers=layers, vocabulary=tokens)
    if settings.sizes:  # every weight will be loaded, so none is drawn
        try:
            return _PUBLISHED[settings.model](
                outputs[-1], seed, dtype, initializer=zeros, **settings.sizes
            )
        except (TypeError, ValueError) as error:
            raise TfrawError(
                f"a {settings.model} cannot have the sizes {settings.sizes}", str(error)
            ) from None
    activation = settings.activation and getattr(ops, settings.activation)
    sizes = {name: getattr(settings, name) for name in ("filters", "hidden", "blocks", "heads")}
    options = {name: value for name, value in (sizes | {"activation": activation}).items() if value}
    return _MODELS[settings.model](data.shape, outputs[-1], seed, dtype, **options)


def build_optimizer(network: Network) -> optimizers.Optimizer:
    settings = network.settings
    peak, steps = settings.learning_rate, settings.steps or 1
    rate = schedule(settings.schedule, peak, steps, settings.warmup_steps, settings.decay)
    options = {name: getattr(settings, name) for name in OPTIMIZERS.get(settings.optimizer, ())}
    if settings.clip_norm:
        options["clip_norm"] = settings.clip_norm
    if settings.optimizer == "muon":
        is_for_all = options.pop("orthogonalize_all")
        options["adamw"] = [] if is_for_all else _embedding_and_output(network)
    rule = network.custom.get("optimizer") or _OPTIMIZERS[settings.optimizer]
    return rule(network.trainable, rate, **options)


def _embedding_and_output(network: Network) -> list[tf.Variable]:
    """The first kernel with a row for each token, and the last with a column for each output."""
    data = network.preprocessing
    kernels = [variable for variable in network.variables.values() if len(variable.shape) > 1]
    tables = [kernel for kernel in kernels if kernel.shape[0] == len(data.vocabulary)]
    heads = [kernel for kernel in kernels if kernel.shape[-1] == data.task.output_shape[-1]]
    return tables[:1] + heads[-1:]


def count_parameters(model: tf.Module) -> int:
    return sum(math.prod(v.shape) for v in named_variables(model).values() if v.trainable)


def memory_to_train(network: Network, forward_pass: tf.Graph) -> int:
    """In bytes, or an error if that is not free. The pass is traced for an unknown batch size."""
    shapes = [each.shape for op in forward_pass.get_operations() for each in op.outputs]
    activations = sum(math.prod(filter(None, s)) for s in shapes if s.rank and None in s)
    return require_memory(network.model, network.settings.batch_size * activations)


def require_memory(model: tf.Module, activations: int = 0) -> int:
    parameters = count_parameters(model)
    size = _BYTES_PER_PARAMETER * parameters + 4 * activations
    memory.require(
        size,
        f"training this network of {parameters:,} parameters",
        "make its layers narrower, pool before the first dense layer, or lower `batch_size`",
    )
    return size
