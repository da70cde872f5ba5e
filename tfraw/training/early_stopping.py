"""`patience`: keep the weights that validate best, and say when to give up on better ones."""

from collections.abc import Callable

from tfraw.config.settings import Settings
from tfraw.errors import DamagedError
from tfraw.runs.checkpoints import Checkpoints
from tfraw.tasks.task import Score, Task


class EarlyStopping:
    """All of its state follows from the best checkpoint, so a resumed run needs nothing else.

    A run's last validation may fall between two regular ones. A longer run would not have made it,
    so it uses up no patience, and the best weights from before it are kept too.
    """

    def __init__(
        self, settings: Settings, task: Task, checkpoints: Checkpoints, writes: bool
    ) -> None:
        self.settings, self.checkpoints, self.writes = settings, checkpoints, writes
        self.sign, self.every = task.metric.sign, settings.validate_every or 1
        self.best_step = 0
        self.best_merit: tuple[float, float] | None = None

    def consider(self, step: int, score: Score) -> None:
        merit = self._merit(score)
        if self.best_merit is None or merit > self.best_merit:
            self.best_step, self.best_merit = step, merit
            if self.writes:
                self.checkpoints.save(step, keep_previous=step % self.every > 0)

    def has_patience(self, step: int) -> bool:
        return step // self.every - self.best_step // self.every < (self.settings.patience or 0)

    def resume(self, validate: Callable[[], Score], best_step: int | None) -> None:
        """Load the best weights, and `validate` them again. A finished run knows their step."""
        saved = self.checkpoints.steps()
        regular = [step for step in saved if step % self.every == 0 or step == self.settings.steps]
        if not saved:
            raise DamagedError(f"{self.checkpoints.directory} holds no checkpoint")
        step = (regular or saved)[0] if best_step is None else best_step
        self.checkpoints.restore(step)
        self.best_step, self.best_merit = step, self._merit(validate())
        if self.writes:
            self.checkpoints.keep_only([earlier for earlier in saved if earlier <= step])

    def _merit(self, score: Score) -> tuple[float, float]:
        """The task's metric decides, and between equals the lower loss."""
        return self.sign * score.metric, -score.loss
