"""Save and restore variables. A save is all or nothing, and so is a restore."""

import shutil
import warnings
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfraw.errors import TfrawError, TfrawWarning
from tfraw.layers import named_variables


class Checkpoints:
    """The numbered checkpoints in one directory, of a model and any other state."""

    def __init__(self, directory: Path, model: tf.Module, keep: int = 2, **state: Any) -> None:
        self.directory, self.model, self.keep = directory, model, keep
        self.checkpoint = tf.train.Checkpoint(model=model, **state)
        self.step: int | None = None  # of the checkpoint last saved or restored

    def steps(self) -> list[int]:
        """The steps that have a checkpoint, newest first."""
        numbers = (path.stem.removeprefix("ckpt-") for path in self.directory.glob("ckpt-*.index"))
        return sorted((int(number) for number in numbers if number.isdecimal()), reverse=True)

    def save(self, step: int) -> None:
        if step == self.step:
            return
        kept = {f"ckpt-{step}", f"ckpt-{self.step}"} if self.keep > 1 else {f"ckpt-{step}"}
        try:
            # The manager writes under a temporary name, renames, and then updates the small file
            # that `tf.train.latest_checkpoint` reads.
            manager = tf.train.CheckpointManager(self.checkpoint, self.directory, self.keep)
            manager.save(checkpoint_number=step)
        except tf.errors.OpError as error:
            self._remove_all_but({f"ckpt-{older}" for older in self.steps() if older != step})
            raise OSError(error.message.split("; ")[-1].split(" [Op:")[0].strip()) from None
        self._remove_all_but(kept)
        self.step = step

    def restore(self) -> int | None:
        """Load the newest whole checkpoint and return its step, or None if there is none at all."""
        damaged = []
        for step in self.steps():
            prefix = self.directory / f"ckpt-{step}"
            try:
                self._read(str(prefix))
            except (tf.errors.OpError, IndexError, RuntimeError):
                damaged.append(str(prefix))
                continue
            for name in damaged:
                warnings.warn(
                    f"checkpoint {name} is damaged; using {prefix}", TfrawWarning, stacklevel=2
                )
            self.step = step
            return step
        if damaged:
            raise TfrawError(
                f"every checkpoint is damaged: {', '.join(damaged)}; restore a copy, or train again"
            )
        return None

    def _read(self, prefix: str) -> None:
        saved = [
            shape for key, shape in tf.train.list_variables(prefix) if key.startswith("model/")
        ]
        needed = [list(variable.shape) for variable in named_variables(self.model).values()]
        mismatch = f"{prefix} does not fit this model; was the model or its config.json changed?"
        if sorted(saved) != sorted(needed):
            raise TfrawError(
                f"{mismatch} It holds shapes {sorted(saved)}, and the model has {sorted(needed)}"
            )
        try:
            # Only the optimizer's state may go unread, when just the model is wanted.
            self.checkpoint.read(prefix).expect_partial().assert_existing_objects_matched()
        except (AssertionError, ValueError):
            raise TfrawError(f"{mismatch} Its variables have other names") from None

    def _remove_all_but(self, kept: set[str]) -> None:
        """Also clears what a crash during a save left behind."""
        for path in self.directory.glob("ckpt-*"):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.stem not in kept:
                path.unlink()
