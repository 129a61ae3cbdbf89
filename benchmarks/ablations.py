"""What four optimisations of CPU training each gain, measured by turning each one off.

python benchmarks/ablations.py [study] [wide] [deep] [large]

Each is replaced by the best that torch's public API offers, and the other three stay on:

    replay       every epoch runs through Python and autograd
    own Adam     torch's fused Adam kernel, which is replayed like ours
    OpenMP team  a thread pool that is kept between calls
    buffer pool  torch.empty

The table gives the time with it off divided by the time with everything on.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import torch
from harness import print_machine, race, require_same
from torch.optim.adam import adam
from training import RUNS, SMALL, our_stepper

import gcnlab
from gcnlab.hardware import usable_cores
from gcnlab.jit import threads
from gcnlab.ops import buffers
from gcnlab.ops.cpu import linear, sums
from gcnlab.training import loop, stepper


class FusedAdam:
    """The interface of `gcnlab.ops.adam.Adam`, on torch's fused kernel.

    The functional form spares it the slow import and the hooks of `torch.optim.Adam`.
    """

    def __init__(self, parameters, decays, lr):
        self._parameters = parameters
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._steps = [torch.zeros(()) for _ in parameters]
        self._groups = {d: [n for n, own in enumerate(decays) if own == d] for d in decays}
        self._options = {"lr": lr, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "fused": True}

    def state(self):
        return [*self._steps, *self._means, *self._squares]

    @torch.no_grad()
    def step(self, gradients):
        gradients = [  # the kernel wants each in the memory layout of its parameter
            given if given.stride() == weight.stride() else torch.empty_like(weight).copy_(given)
            for weight, given in zip(self._parameters, gradients, strict=True)
        ]
        operands = self._parameters, gradients, self._means, self._squares, self._steps
        for decay, group in self._groups.items():
            *tensors, steps = ([tensors[number] for number in group] for tensors in operands)
            options = self._options | {"amsgrad": False, "maximize": False}
            adam(*tensors, [], steps, weight_decay=decay, **options)


@cache
def lasting_thread_pool(size):
    return nullcontext(ThreadPoolExecutor(size))


def torch_empty(shape, dtype, size):
    return np.ndarray(shape, dtype, torch.empty(size, dtype=torch.uint8).numpy())


# The attributes to replace, to turn each optimisation off. Forked workers inherit them.
SETUPS = {
    "all on": [],
    "replay": [
        (loop, "REPLAY_BELOW", -1),
        # These two choose loops that are slow to set up, when they expect a replay.
        (linear, "is_repeating", lambda: False),
        (sums, "is_repeating", lambda: False),
    ],
    "own Adam": [(stepper, "Adam", FusedAdam)],
    "OpenMP team": [
        (threads, "_openmp_parallel", lambda: None),
        (threads, "ThreadPoolExecutor", lasting_thread_pool),
    ],
    "buffer pool": [(buffers, "pooled", torch_empty)],
}


def under(setup, call, *args):
    with ExitStack() as patches:
        for replacement in SETUPS[setup]:
            patches.enter_context(patch.object(*replacement))
        return call(*args)


def study():
    data = gcnlab.load("cora")
    means = {}

    def compare(setup, runs=RUNS):
        options = {"runs": runs, "controls": False, "progress": False, "device": "cpu"}
        means[setup] = gcnlab.compare(data, SMALL, [], **options)["baseline"].mean

    for setup in SETUPS:
        under(setup, compare, setup, 1)
    times = race({setup: partial(under, setup, compare, setup) for setup in SETUPS}, rounds=9)
    if max(means.values()) - min(means.values()) > 0.01:
        raise SystemExit(f"the accuracies differ by more than a point: {means}")
    return f"Cora, 2 x 16, study of {RUNS} runs", times


def epochs(data, spec, thread_count, seconds):
    """The time of one epoch with validation. All setups must give the same losses."""
    torch.set_num_threads(thread_count)
    steppers, losses, replays = {}, {}, {}
    for setup in SETUPS:
        torch.manual_seed(0)
        steppers[setup] = own = under(setup, our_stepper, data, spec)[1]
        # A replay is recorded in the second epoch, and checked in the third.
        losses[setup] = torch.tensor([under(setup, own.epoch).train_loss for _ in range(3)])
        replays[setup] = getattr(own._train, "replays", False)
        require_same([losses[setup]], [losses["all on"]])
        if setup != "replay" and replays[setup] != replays["all on"]:
            raise SystemExit(f"turning off {setup} also turned off replay")
    calls = {setup: partial(under, setup, own.epoch) for setup, own in steppers.items()}
    return race(calls, rounds=5, seconds=seconds)


def wide():
    """Many weights and few nodes. A study gives such a run one thread."""
    spec = gcnlab.preset("luo2024", "cora")
    times = epochs(gcnlab.load("cora"), spec, 1, seconds=4)
    return f"Cora, {spec.layers} x {spec.hidden}, epoch on 1 thread", times


def deep():
    """Short kernels between torch's own, on several threads, as in a user's PyG model."""
    spec, cores = gcnlab.preset("luo2024", "minesweeper"), min(usable_cores(), 4)
    times = epochs(gcnlab.load("minesweeper"), spec, cores, seconds=4)
    return f"Minesweeper, 12 x 64, epoch on {cores} threads", times


def large():
    """Too large to be replayed. A study gives such a run several threads."""
    data = gcnlab.load("generated:nodes=100000,features=64,classes=10")
    spec = gcnlab.Spec(hidden=128, layers=3, norm="batch")
    cores = min(usable_cores(), 4)
    return f"100k nodes, 3 x 128, epoch on {cores} threads", epochs(data, spec, cores, seconds=6)


if __name__ == "__main__":
    workloads = {"study": study, "wide": wide, "deep": deep, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=workloads)
    parts = parser.parse_args().parts
    print_machine()
    print(f"\n{'':<42}" + "".join(f"{setup:>14}" for setup in SETUPS))
    for part, workload in workloads.items():  # the study forks, so it precedes any threads
        if part in parts or not parts:
            title, times = workload()
            all_on = times.pop("all on")
            ratios = "".join(f"{seconds / all_on:>13.2f}x" for seconds in times.values())
            print(f"{title:<42}{1000 * all_on:>11,.1f} ms{ratios}", flush=True)
