"""Libraries that few users need, and that an extra of setup.cfg installs."""

import importlib.util

from tfraw.errors import TfrawError

_MODULES = {
    "hub": ("huggingface_hub", "safetensors", "tokenizers"),
    "onnx": ("tf2onnx", "onnxruntime"),
    "tflite": ("ai_edge_litert",),
    "tensorboard": ("tensorboard",),
}


def require(extra: str) -> None:
    if missing := [name for name in _MODULES.get(extra, ()) if not importlib.util.find_spec(name)]:
        purpose = "a published network" if extra == "hub" else extra
        raise TfrawError(
            f"{purpose} needs {' and '.join(missing)}; in tfraw's source folder, run: "
            f'pip install ".[{extra}]"'
        )
