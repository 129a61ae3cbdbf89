"""What a run takes once everything is compiled."""

from gcnlab.jit.clock import working_time


class Stopwatch:
    """Times a run, with its first epoch counted at the mean of the others.

    That epoch pays for what the clock cannot see, such as a user's `torch.compile`. Epochs that a
    checkpoint has spared count at the same mean.
    """

    def __init__(self) -> None:
        self._started = self._training_from = working_time()
        self._first = self._last = 0, self._started  # an epoch's number, and when it ended

    def start_training(self) -> None:
        self._training_from = working_time()

    def end_epoch(self, number: int) -> None:
        self._last = number, working_time()
        if self._first[0] == 0:
            self._first = self._last

    @property
    def steady_seconds(self) -> float:
        """From the end of the first epoch to that of the last."""
        return self._last[1] - self._first[1]

    def seconds(self) -> float:
        elapsed = working_time() - self._started
        epochs_before, first_ended = self._first
        later_epochs = self._last[0] - epochs_before
        if later_epochs == 0:
            return elapsed
        measured = first_ended - self._training_from
        return elapsed - measured + epochs_before * self.steady_seconds / later_epochs
