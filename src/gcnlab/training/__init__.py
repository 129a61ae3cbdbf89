"""One training loop for every task."""

from gcnlab.training.loop import Diverged, Task, train
from gcnlab.training.progress import Progress

__all__ = ["Diverged", "Progress", "Task", "train"]
