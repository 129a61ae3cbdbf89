"""Training a small model on a GPU by replaying one CUDA graph for each epoch.

Such an epoch is bound by kernel launches, and reading its loss would stall the device. So epochs
run in chunks, and each writes its losses, validation scores and weights to a row of a log. The
training loop then reads the rows one by one, and may keep the weights of any of them.
"""

import math

import torch
from torch import Tensor

from gcnlab.jit.torch_private import copy_each
from gcnlab.models import Network
from gcnlab.ops import noise
from gcnlab.spec import Spec
from gcnlab.training.cuda_streams import RunStream
from gcnlab.training.stepper import Epoch, Stepper
from gcnlab.training.task import Task

_MOST_EPOCHS = 25  # in a chunk
_MOST_LOGGED = 1 << 24  # numbers in a chunk's log


def _bits(tensor: Tensor) -> Tensor:
    """View a dense tensor's memory as flat float32, whatever its layout and type."""
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.float32)


class CapturedStepper(Stepper):
    def __init__(self, model: Network, task: Task, spec: Spec, stream: RunStream) -> None:
        super().__init__(model, task, spec)
        self._stream, device = stream, self._parameters[0].device
        self._noise = torch.randint(2**62, (1,)).to(device)
        self._row = torch.zeros(1, dtype=torch.int64, device=device)
        self._log = torch.empty(0)
        self._figures: list[list[float]] = []
        self._launched = self._read = 0
        self._to_keep: int | None = None

    @property
    def is_settled(self) -> bool:
        return self._read == len(self._figures)

    def state(self) -> list[Tensor]:
        self._save_kept()
        return [*super().state(), self._noise]

    def epoch(self) -> Epoch:
        if self.is_settled:
            self._run_chunk()
        row, self._read = self._read, self._read + 1
        train_loss, gradient_norm, valid_loss = self._figures[row]
        if not math.isfinite(train_loss + gradient_norm):
            return Epoch(train_loss, gradient_norm)
        return Epoch(train_loss, gradient_norm, valid_loss, self._task.score(self._scores[row]))

    def keep(self) -> None:
        self._to_keep = self._read - 1

    def finish(self) -> None:
        self._save_kept()
        copy_each(self._weights(), self._kept)

    def _save_kept(self) -> None:
        if self._to_keep is not None:
            kept = [_bits(tensor) for tensor in self._kept]
            logged = self._log[self._to_keep, 3 + self._shape.numel() :]
            copy_each(kept, logged.split([len(bits) for bits in kept]))
            self._to_keep = None

    def _run_chunk(self) -> None:
        self._save_kept()
        self._row.zero_()
        count = 1
        if self._launched == 0:  # the first epoch runs eagerly, to compile and fill caches
            self._logged_epoch()
        else:
            if self._launched == 1:
                self._stream.capture(self._logged_epoch)
            count = min(len(self._log), self._spec.epochs - self._launched)
            self._stream.replay(count)
        read = self._log[:count, : 3 + self._shape.numel()].cpu()
        self._figures = read[:, :3].tolist()
        self._scores = read[:, 3:].unflatten(1, self._shape).unbind()
        self._launched, self._read = self._launched + count, 0

    def _logged_epoch(self) -> None:
        with noise.stream(self._noise):
            figures = self._step()
        valid_loss, scores = self._validation()
        losses = torch.stack([*figures, valid_loss])
        row = torch.cat([losses, scores.flatten(), *map(_bits, self._weights())])
        if not len(self._log):
            self._shape = scores.shape
            self._log = row.new_empty(max(min(_MOST_LOGGED // len(row), _MOST_EPOCHS), 1), len(row))
        self._log.index_copy_(0, self._row, row[None])
        self._row += 1
