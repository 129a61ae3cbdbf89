"""One training loop for every task."""

from gcnlab.training.loop import Diverged, train
from gcnlab.training.progress import Progress

__all__ = ["Diverged", "Progress", "train"]
