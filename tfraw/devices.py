"""The device that TensorFlow computes on."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from tfraw.errors import TfrawError


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def described() -> str:
    """Its name, and a word on any NVIDIA GPU that lies idle."""
    if has_gpu():
        details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
        return f"GPU, {details.get('device_name', 'of unknown make')}"
    if "CUDA_VISIBLE_DEVICES" not in os.environ and shutil.which("nvidia-smi"):
        cards = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
        if cards.startswith("GPU"):
            return 'CPU; TensorFlow cannot use the NVIDIA GPU: on Linux, pip install ".[gpu]"'
    return "CPU"


@contextmanager
def errors_explained() -> Iterator[None]:
    """Turn the failure of a running kernel into a message."""
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        hint = "; if XLA cannot compile it, add `plain`" if "XLA" in error.message else ""
        raise TfrawError(f"an op failed{hint}", error.message.strip()) from error
    except tf.errors.ResourceExhaustedError as error:
        raise TfrawError(
            f"the {'GPU' if has_gpu() else 'computer'} ran out of memory; lower `batch_size` or "
            "`image_size`, make the network smaller, or stop other programs"
        ) from error
