"""Timing, graphs and printing, shared by the benchmarks."""

import ctypes
import gc
import gzip
import os
import platform
import statistics
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

import gcnlab
from gcnlab.data import block_model_edges

# Nodes, mean degree and width. The generated graphs have power-law degrees and no locality.
GENERATED = {"169k": (169_343, 14, 128), "1M": (1_000_000, 10, 16)}
REAL_WIDTH = 64


def load_graph(name):
    """A PyG edge_index with both directions, its number of nodes, and the width to use."""
    if name in GENERATED:
        nodes, degree, width = GENERATED[name]
        edges = block_model_edges(nodes, degree, skew=1.5, seed=0)
    elif name == "ego_twitter":
        file = Path(os.environ["GCNLAB_DATA"], name, "ego-twitter-undirected.jlg")
        with gzip.open(file, "rt") as text:
            pairs = np.loadtxt(text, np.int64, delimiter=",", skiprows=1).T - 1
        pairs = pairs[:, pairs[0] != pairs[1]]
        edges, nodes, width = np.hstack([pairs, pairs[::-1]]), int(pairs.max()) + 1, REAL_WIDTH
    else:
        data = gcnlab.load(name)
        edges, nodes, width = data.edge_index, data.num_nodes, REAL_WIDTH
    edge_index = torch.from_numpy(edges.astype(np.int64))
    hub = int(edge_index[1].bincount().max())
    print(f"\n{name}: {nodes:,} nodes, {edges.shape[1]:,} edges, largest degree {hub:,}")
    return edge_index, nodes, width


def race(calls, rounds=5, seconds=1.0):
    """The median time of each call, which must have been warmed up.

    They take turns, so that a noisy moment hits them all. Each turn lasts at least one call.
    A call's time includes the wait for whatever it queued on a GPU.
    """
    times = {name: [] for name in calls}
    finish = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    finish()
    for _ in range(rounds):
        for name, call in calls.items():
            turn_ends = time.perf_counter() + seconds / rounds
            while (started := time.perf_counter()) < turn_ends:
                call()
                finish()
                times[name].append(time.perf_counter() - started)
    return {name: statistics.median(samples) for name, samples in times.items()}


def warmed(calls):
    for call in calls.values():
        call()
    return calls


def peak_memory(call, device):
    """How far the call raises the GPU's allocated memory or, on Linux, the resident, in bytes."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before

    def status(field):
        lines = Path("/proc/self/status").read_text().splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))

    gc.collect()
    gcnlab.ops.release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def require_same(ours, theirs, tolerance=1e-3):
    """Stops the benchmark unless each pair of tensors agrees."""
    for number, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        error = float((mine.detach() - other.detach()).norm() / other.detach().norm())
        if not error < tolerance:
            raise SystemExit(f"result {number} differs from the peer's by {error:.1e}")


def report(title, times, memory=None):
    """The first entry is ours; the others are shown as multiples of it."""
    print(f"  {title}")
    ours = next(iter(times))
    for name, seconds in times.items():
        line = f"    {name:<34}{1000 * seconds:>11,.2f} ms{seconds / times[ours]:>8.1f}x"
        if memory and name in memory:
            line += f"{memory[name] / 1e6:>9,.0f} MB{memory[name] / memory[ours]:>7.1f}x"
        print(line, flush=True)


def print_machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    print(
        f"{names[0] if names else platform.machine()}, {torch.get_num_threads()} threads; "
        f"torch {torch.__version__}, PyG {version('torch-geometric')}"
    )
