"""The training loop: epochs, early stopping and checkpoints."""

import math
from collections.abc import Callable
from pathlib import Path

import torch

from gcnlab.models import Network
from gcnlab.models.inputs import device_of
from gcnlab.ops.dispatch import on_kernels
from gcnlab.spec import Spec
from gcnlab.training.checkpoint import Checkpoint
from gcnlab.training.cuda_streams import RunStream
from gcnlab.training.distributed import SINGLE_PROCESS, World
from gcnlab.training.progress import Progress
from gcnlab.training.stepper import Stepper
from gcnlab.training.task import Task

# In activations. A replay keeps every buffer of an epoch, so it suits only small problems.
REPLAY_BELOW = 1 << 23  # on the CPU
CAPTURE_BELOW = 1 << 26  # on a GPU

# What each field of an `Epoch` is called in an error message.
_FIGURES = ("training loss", "gradient", "validation output", "validation output")


class Diverged(ArithmeticError):
    def __init__(self, what: str, progress: Progress) -> None:
        super().__init__(f"diverged: the {what} was not finite at epoch {progress.epochs + 1}")
        self.progress = progress


def train(
    model: Network,
    task: Task,
    spec: Spec,
    checkpoint_path: Path | None = None,
    give_up: Callable[[Progress], bool] | None = None,
    *,
    world: World = SINGLE_PROCESS,
    stream: RunStream | None = None,
) -> Progress:
    """Train a model, and leave it in evaluation mode with the weights that `spec.stop` chose.

    `give_up` is called after each epoch, and ends the training by returning True.
    """
    if any(torch.nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
        task.validation(model.eval())
    stepper = stepper_for(model, task, spec, world, stream)
    checkpoint = Checkpoint(checkpoint_path, stepper.state, device_of(model))
    progress = stepper.resume(checkpoint.restore())
    progress.sign = task.sign

    while progress.epochs < spec.epochs and not progress.out_of_patience(spec):
        epoch = stepper.epoch()
        if not math.isfinite(sum(epoch)):
            raise Diverged(_FIGURES[[*map(math.isfinite, epoch)].index(False)], progress)
        progress.gradient_norm.append(epoch.gradient_norm)
        if progress.record(spec, epoch.train_loss, epoch.valid_loss, epoch.valid_score):
            stepper.keep()
        if world.broadcast(give_up is not None and give_up(progress)):
            break
        if stepper.is_settled:
            checkpoint.save_if_due(progress)
    stepper.finish()
    model.eval()
    return progress


def stepper_for(
    model: Network,
    task: Task,
    spec: Spec,
    world: World = SINGLE_PROCESS,
    stream: RunStream | None = None,
) -> Stepper:
    if world.size > 1:
        from gcnlab.training.data_parallel import DataParallelStepper

        return DataParallelStepper(model, task, spec, world)
    size = task.nodes * spec.hidden * spec.layers
    static = task.is_static and model.is_static
    if stream is not None and static and size <= CAPTURE_BELOW:
        from gcnlab.training.captured import CapturedStepper

        return CapturedStepper(model, task, spec, stream)
    on_cpu = all(map(on_kernels, model.parameters()))
    return Stepper(model, task, spec, replay=static and size <= REPLAY_BELOW and on_cpu)
