"""What is learnt. The step, the loop and every tool ask the task, and never test which one it is.

Targets are encoded before TensorFlow is imported, so a method that needs it imports it itself.
"""

from tfraw.tasks.classify import Classify, NextToken
from tfraw.tasks.reconstruct import Reconstruct
from tfraw.tasks.regress import Regress
from tfraw.tasks.task import Task

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (Classify, Regress, NextToken, Reconstruct)
}

__all__ = ["TASKS", "Classify", "NextToken", "Reconstruct", "Regress", "Task"]
