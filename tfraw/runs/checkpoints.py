"""Save and restore variables. A save is all or nothing, and so is a restore."""

import contextlib
import os
import shutil
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfraw import scratch
from tfraw.errors import DamagedError, TfrawError, TfrawWarning
from tfraw.layers import named_variables
from tfraw.runs.probe import Probe

_PARTS = ("data-00000-of-00001", "index")  # the index comes last, and marks a checkpoint as whole
_link: Callable[..., Any] = os.symlink if os.name == "posix" else shutil.copyfile


class Checkpoints:
    """The numbered `tf.train.Checkpoint`s in one directory, of a model and any other state."""

    def __init__(
        self, directory: Path, model: tf.Module, probe: Probe | None, **state: Any
    ) -> None:
        self.directory, self.model, self.probe, self.state = directory, model, probe, state
        self.step: int | None = None  # of the checkpoint last saved or restored

    def steps(self) -> list[int]:
        """The steps that have a checkpoint, newest first."""
        numbers = (path.stem.removeprefix("ckpt-") for path in self.directory.glob("ckpt-*.index"))
        return sorted((int(number) for number in numbers if number.isdecimal()), reverse=True)

    def save(self, step: int, keep_previous: bool = True) -> None:
        if step == self.step:
            return
        self.directory.mkdir(parents=True, exist_ok=True)
        state = self.state | ({"probe": self.probe.to_save()} if self.probe else {})
        with scratch.folder() as draft:
            try:
                tf.train.Checkpoint(model=self.model, **state).write(draft / "ckpt")
            except tf.errors.OpError as error:
                raise OSError(error.message.split("; ")[-1].split(" [Op:")[0].strip()) from None
            partial = self.directory / "ckpt-partial"
            try:
                for part in _PARTS:
                    shutil.copyfile(draft / f"ckpt.{part}", partial)
                    os.replace(partial, self.directory / f"ckpt-{step}.{part}")
            finally:
                partial.unlink(missing_ok=True)
        self.keep_only([step, self.step] if keep_previous else [step])
        self.step = step

    def keep_only(self, steps: Collection[int | None]) -> None:
        """Remove the other checkpoints, and whatever a crash during a save left behind."""
        kept = [f"ckpt-{step}" for step in self.steps() if step in steps]
        # This small file is what `tf.train.latest_checkpoint` reads.
        (self.directory / "checkpoint").write_text(f'model_checkpoint_path: "{kept[0]}"\n', "utf-8")
        for path in sorted(self.directory.glob("ckpt-*"), reverse=True):  # an index before its data
            with contextlib.suppress(PermissionError):  # Windows, while another process reads it
                if path.stem not in kept:
                    (shutil.rmtree if path.is_dir() else os.remove)(path)

    def restore_newest(self) -> int | None:
        """Load the newest whole checkpoint and return its step, or None if there is none at all."""
        damaged: list[str] = []
        for step in (steps := self.steps()):
            try:
                self.restore(step)
            except DamagedError:
                if self.steps() != steps:  # the run is training, and has just replaced it
                    return self.restore_newest()
                damaged.append(str(self._prefix(step)))
                continue
            for name in damaged:
                message = f"checkpoint {name} is damaged; using {self._prefix(step)}"
                warnings.warn(message, TfrawWarning, stacklevel=2)
            return step
        if damaged:
            raise DamagedError(
                f"every checkpoint is damaged: {', '.join(damaged)}; restore a copy, or delete "
                "them and `resume`, to train again from step 0"
            )
        return None

    def restore(self, step: int) -> None:
        prefix = self._prefix(step)
        with scratch.folder() as copy:
            try:
                for part in _PARTS:
                    _link(os.path.abspath(f"{prefix}.{part}"), copy / f"ckpt.{part}")
                self._read(str(copy / "ckpt"), f"{prefix} does not fit this model")
            except FileNotFoundError, tf.errors.OpError, IndexError, RuntimeError:
                raise DamagedError(f"checkpoint {prefix} is damaged or missing") from None
        self.step = step

    def _prefix(self, step: int) -> Path:
        return self.directory / f"ckpt-{step}"

    def _read(self, prefix: str, mismatch: str) -> None:
        mismatch += "; was the model or its config.json changed?"
        shapes = dict(tf.train.list_variables(prefix))
        saved = [shape for key, shape in shapes.items() if key.startswith("model/")]
        # A run of format 1 may lack a whole part of the state.
        parts = {key.partition("/")[0] for key in shapes}
        state = {name: part for name, part in self.state.items() if name in parts}
        needed = [list(variable.shape) for variable in named_variables(self.model).values()]
        if sorted(saved) != sorted(needed):
            raise TfrawError(
                f"{mismatch} It holds shapes {sorted(saved)}, and the model has {sorted(needed)}"
            )
        try:
            # Only the optimizer's state may go unread, when just the model is wanted.
            status = tf.train.Checkpoint(model=self.model, **state).read(prefix)
            status.expect_partial().assert_existing_objects_matched()
        except AssertionError, ValueError:
            raise TfrawError(f"{mismatch} Its variables have other names") from None
        if self.probe and not self.probe.agrees_with(prefix):
            raise TfrawError(
                f"{mismatch} With these weights it gives other outputs than it did in training. "
                "Build it just as it was built then: with the same code, activation and options"
            )
