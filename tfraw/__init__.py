"""Neural networks from raw TensorFlow ops, with nothing hidden.

Each command is one call here: `tfraw.train(model="cnn", steps=10_000)`, `tfraw.evaluate(run)`.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from tfraw.version import VERSION

__version__ = VERSION

# TensorFlow reads this once, on import, and by itself turns oneDNN on for some processors only.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Take a GPU's memory as it is needed, and leave the rest to other runs and notebooks.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

# Importing TensorFlow takes seconds, so a name's module is loaded when the name is first used.
_MODULE_OF = {
    "RECIPES": "config.recipes",
    "TfrawError": "errors",
    "Training": "training.loop",
    "check_op": "study.check_op",
    "compare": "study.comparisons.compare",
    "evaluate": "inference.evaluate",
    "explain": "study.explain",
    "export": "inference.export",
    "fit": "training.fit",
    "generate": "inference.generate",
    "gradcheck": "study.gradcheck",
    "graph": "study.graph",
    "live": "study.live.server",
    "load_dataset": "data.loading",
    "open_run": "inference.run",
    "predict": "inference.predict",
    "prepare": "training.setup",
    "profile": "study.profile",
    "pull": "published.pull",
    "record": "study.record",
    "report": "study.reports.report",
    "summary": "study.summary",
    "train": "training.loop",
    "train_step": "training.step",
}
__all__ = list(_MODULE_OF)

if TYPE_CHECKING:
    from tfraw.config.recipes import RECIPES as RECIPES
    from tfraw.data.loading import load_dataset as load_dataset
    from tfraw.errors import TfrawError as TfrawError
    from tfraw.inference.evaluate import evaluate as evaluate
    from tfraw.inference.export import export as export
    from tfraw.inference.generate import generate as generate
    from tfraw.inference.predict import predict as predict
    from tfraw.inference.run import open_run as open_run
    from tfraw.published.pull import pull as pull
    from tfraw.study.check_op import check_op as check_op
    from tfraw.study.comparisons.compare import compare as compare
    from tfraw.study.explain import explain as explain
    from tfraw.study.gradcheck import gradcheck as gradcheck
    from tfraw.study.graph import graph as graph
    from tfraw.study.live.server import live as live
    from tfraw.study.profile import profile as profile
    from tfraw.study.record import record as record
    from tfraw.study.reports.report import report as report
    from tfraw.study.summary import summary as summary
    from tfraw.training.fit import fit as fit
    from tfraw.training.loop import Training as Training
    from tfraw.training.loop import train as train
    from tfraw.training.setup import prepare as prepare
    from tfraw.training.step import train_step as train_step


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tfraw' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tfraw.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
