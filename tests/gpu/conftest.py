import os

import pytest
import torch


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    torch.manual_seed(0)
    return torch.device("cuda", torch.cuda.current_device())


@pytest.fixture
def device(request, monkeypatch):
    """A GPU; or, under TRITON_INTERPRET=1, the CPU in its place, with hubs of a few entries."""
    if os.environ.get("TRITON_INTERPRET") != "1":
        return request.getfixturevalue("cuda")
    from triton.language import int1
    from triton.runtime import interpreter

    from gcnlab.ops import dispatch
    from gcnlab.ops.cuda import schedule

    # The interpreter labels a comparison with its operands' type, and so turns a scalar condition
    # into integers when it broadcasts it. Compiled kernels are not affected.
    def binary_op(builder, left, right, op, original=interpreter.InterpreterBuilder.binary_op):
        result = original(builder, left, right, op)
        if result.data.dtype == bool:
            result.dtype = int1
        return result

    monkeypatch.setattr(interpreter.InterpreterBuilder, "binary_op", binary_op)
    monkeypatch.setattr(dispatch, "on_gpu", lambda x: True)
    monkeypatch.setattr(schedule, "_limits", lambda entries: (3, 70))
    monkeypatch.setattr(schedule.PARTS, "value", 3)
    torch.manual_seed(0)
    return torch.device("cpu")
