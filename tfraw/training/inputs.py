"""What happens to stored inputs on their way to the model."""

import tensorflow as tf

from tfraw import ops
from tfraw.config.settings import Settings
from tfraw.data.dataset import Preprocessing


def scale(inputs: tf.Tensor, data: Preprocessing, dtype: tf.DType) -> tf.Tensor:
    """Bytes and features become numbers of about the size of 1. Token ids stay as they are."""
    if data.is_text:
        return tf.convert_to_tensor(inputs)
    with tf.name_scope("scaling"):
        x = tf.cast(inputs, dtype)
        centred = x - data.mean if any(data.mean) else x
        return centred / (data.scale if len(data.scale) > 1 else data.scale[0])


def augment(x: tf.Tensor, settings: Settings, key: ops.Key) -> tf.Tensor:
    warps = (settings.shift, settings.rotate, settings.scale, settings.flip)
    return ops.augment(x, key, *warps) if any(warps) else x
