"""Save all that a run needs to go on as if it had never stopped, and restore it."""

import json
import math
import time
from typing import Any

import numpy as np
import tensorflow as tf

from tfraw.errors import NotFiniteError, TfrawError
from tfraw.runs.checkpoints import Checkpoints
from tfraw.runs.folder import RunFolder
from tfraw.runs.probe import Probe
from tfraw.training.diagnosis import is_finite
from tfraw.training.resuming import fixed_settings
from tfraw.training.runner import StepRunner


class Checkpointer:
    """The weights, the optimizer and the loop's counters. Only the chief writes."""

    def __init__(self, folder: RunFolder, runner: StepRunner, probe: Probe | None) -> None:
        self.folder, self.runner, self.settings = folder, runner, runner.settings
        self.validated_step = -1
        self._saved_at = -math.inf
        self._progress = {name: tf.Variable(value) for name, value in self._counters().items()}
        self._trained_with = tf.Variable(self._fixed_settings())
        state = {"progress": self._progress, "settings": self._trained_with}
        state |= runner.one_step.state()
        self.checkpoints = Checkpoints(folder.checkpoints, runner.network.model, probe, **state)

    def is_due(self) -> bool:
        return time.perf_counter() - self._saved_at >= self.settings.checkpoint_seconds

    def save(self) -> None:
        """Write a checkpoint, unless that would replace a good one with a ruined one."""
        if not is_finite(self.runner.network):
            raise NotFiniteError
        if self.runner.cluster.is_chief:
            for name, value in self._counters().items():
                self._progress[name].assign(value)
            with self.folder.writing():
                self.checkpoints.save(self.runner.step)
        self._saved_at = time.perf_counter()

    def restore(self) -> int | None:
        """Go back to the newest checkpoint, and return its step."""
        step = self.checkpoints.restore_newest()
        validated_step, self.runner.totals, self.runner.norms = (
            self._progress[name].numpy() for name in self._counters()
        )
        self.validated_step = int(validated_step)
        was, now = json.loads(self._trained_with.numpy()), json.loads(self._fixed_settings())
        for name in sorted(name for name in was.keys() & now.keys() if was[name] != now[name]):
            raise TfrawError(
                f"{self.folder.path / 'config.json'} has {name} {now[name]}, and its checkpoint "
                f"was trained with {was[name]}; a resumed run keeps its settings, so undo the "
                f"edit, or start a new run with `init_from={self.folder.path}`"
            )
        return step

    def _counters(self) -> dict[str, Any]:
        return {
            "validated_step": np.int64(self.validated_step),
            "totals": self.runner.totals,
            "measured": self.runner.norms,
        }

    def _fixed_settings(self) -> str:
        """For the checkpoint to hold, since anyone can edit config.json."""
        fixed = fixed_settings(self.settings)
        del fixed["mode"]  # several devices change it
        has_length = self.settings.schedule != "constant"
        return json.dumps(fixed | {"steps": self.settings.steps if has_length else None})
