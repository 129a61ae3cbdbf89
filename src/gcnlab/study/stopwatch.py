"""Timing a run without its compilation and other one-off costs."""

from gcnlab.jit.clock import working_time


class Stopwatch:
    """Times a run from the end of its first epoch, and adds the mean epoch time for that one.

    Building the model and the first epoch include one-off costs, such as imports and a user's
    `torch.compile`. Epochs restored from a checkpoint also count as the mean.
    """

    def __init__(self) -> None:
        self._started = working_time()
        self._first = self._last = 0, self._started  # an epoch's number, and when it ended

    def end_epoch(self, number: int) -> None:
        self._last = number, working_time()
        if self._first[0] == 0:
            self._first = self._last

    @property
    def steady_seconds(self) -> float:
        """From the end of the first epoch to that of the last."""
        return self._last[1] - self._first[1]

    def seconds(self) -> float:
        """The run's time. With fewer than two epochs, it is all the time since the start."""
        untimed_epochs, first_ended = self._first
        timed_epochs = self._last[0] - untimed_epochs
        if timed_epochs == 0:
            return working_time() - self._started
        return working_time() - first_ended + untimed_epochs * self.steady_seconds / timed_epochs
