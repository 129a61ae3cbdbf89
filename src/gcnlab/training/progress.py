"""The curves of a run so far, and the stopping rules that read them."""

import math
from dataclasses import dataclass, field

from gcnlab.spec import Spec


@dataclass
class Progress:
    train_loss: list[float] = field(default_factory=list)
    valid_loss: list[float] = field(default_factory=list)
    valid_score: list[float] = field(default_factory=list)
    gradient_norm: list[float] = field(default_factory=list)
    best_epoch: int = 0  # the epoch whose weights are kept, from 1
    sign: int = 1  # the metric's: -1 if a lower score is better

    @property
    def epochs(self) -> int:
        return len(self.train_loss)

    def record(self, spec: Spec, train_loss: float, valid_loss: float, valid_score: float) -> bool:
        """Add an epoch, and return whether its weights are now the ones to keep."""
        best, merit = self.best_epoch - 1, self.sign * valid_score
        if best < 0 or spec.stop == "window":
            improved = True
        elif spec.stop == "loss":
            improved = valid_loss < self.valid_loss[best]
        elif spec.stop == "both":
            improved = valid_loss <= min(self.valid_loss) and merit >= max(self._merits())
        else:  # a metric ties often on few nodes, and then the loss decides
            kept = self.sign * self.valid_score[best], -self.valid_loss[best]
            improved = (merit, -valid_loss) > kept
        self.train_loss.append(train_loss)
        self.valid_loss.append(valid_loss)
        self.valid_score.append(valid_score)
        if improved:
            self.best_epoch = self.epochs
        return improved

    def out_of_patience(self, spec: Spec) -> bool:
        patience = spec.patience
        if patience == 0:
            return False
        losses = self.valid_loss
        if spec.stop == "window":
            earlier = losses[-patience - 1 : -1]
            return self.epochs > patience + 1 and losses[-1] > math.fsum(earlier) / patience
        if self.epochs - self.best_epoch < patience:
            return False
        if spec.stop == "both":  # equalling the best loss or the best score resets the patience
            loss_stalled = min(losses[-patience:]) > min(losses)
            merits = self._merits()
            return loss_stalled and max(merits[-patience:]) < max(merits)
        return True

    def _merits(self) -> list[float]:
        return [self.sign * score for score in self.valid_score]
