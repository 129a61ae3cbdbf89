"""The CUDA kernels without a GPU: run in Triton's interpreter, and compiled for an H100."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import leaf, random_csr

from gcnlab import ops
from gcnlab.ops import dispatch

triton = pytest.importorskip("triton")


def test_the_kernels_agree_with_the_reference_in_the_interpreter():
    tests = Path(__file__).parents[1] / "gpu" / "test_kernels.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(tests)]
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
    assert "needs a CUDA device" not in result.stdout


@pytest.fixture
def compiled(monkeypatch):
    """The kernels that ops on the CPU would launch on a GPU, compiled for sm_90 and not run."""
    from triton.backends.compiler import GPUTarget

    kernels, run = {}, triton.JITFunction.run

    def compile_only(self, *args, **options):
        kernel = run(self, *args, **options | {"warmup": True})
        kernels[kernel.hash] = kernel

    driver = SimpleNamespace(
        get_current_device=lambda: "absent",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    monkeypatch.setattr(dispatch, "on_gpu", lambda x: True)
    return kernels


def test_every_kernel_compiles_once_whatever_the_sizes_and_without_atomics(compiled):
    def launch_all(nodes, heads, extras):
        csr, x = (
            random_csr(0, nodes, nodes, 9 * nodes),
            leaf(nodes, 32 * heads, dtype=torch.float32),
        )
        weighted = csr.with_values(torch.ones(csr.num_entries))
        csr, vector = weighted if extras else csr, torch.ones(heads, 32, requires_grad=True)
        h, other = x.view(nodes, heads, 32), x.view(nodes, heads, 32).bfloat16()
        options = {"dropout": 0.5, "bias": vector} if extras else {"dropout": 0.1}
        outputs = [
            ops.propagate(csr, x, vector.flatten() if extras else None),
            ops.edge_dot(csr, x, x),
            ops.standardize(csr, x, gate=x[:, 0] if extras else None, match_rms=extras),
            ops.relu_dropout(x, 0.5) if extras else ops.dropout(x, 0.1),
            ops.cross_entropy(x[:, :7], torch.zeros(nodes, dtype=torch.int64)),
            ops.attend(csr.with_values(None), h, ops.Additive(h, h, vector, vector)),
            ops.attend(csr, other, ops.GATv2(other, other + 1, vector), **options),
            *ops.attend_with_weights(csr, h, ops.Cosine(h, h), **options),
        ]
        sum(out.sum() for out in outputs).backward()
        return set(compiled)

    assert launch_all(1, 1, extras=False) == launch_all(1600, 3, extras=True)
    assert len(compiled) == 17
    for kernel in compiled.values():
        assert kernel.asm["cubin"]
        assert "tt.atomic" not in kernel.asm["ttir"]


def test_without_triton_the_reference_serves(monkeypatch):
    monkeypatch.setattr(dispatch, "on_gpu", lambda x: True)
    assert dispatch.on_triton(torch.ones(1))
    assert not dispatch.on_triton(torch.ones(1).double())
    monkeypatch.setattr(dispatch, "_has_triton", lambda: False)
    assert not dispatch.on_triton(torch.ones(1))
