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
    from triton.runtime import interpreter

    from gcnlab.ops import dispatch
    from gcnlab.ops.cuda import schedule

    # Triton 3.6 calls int() on an array of one number, which NumPy 2.4 refuses.
    def patch_tensor(tensor, scope, original=interpreter._patch_lang_tensor):
        original(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_tensor)
    monkeypatch.setattr(dispatch, "on_gpu", lambda x: True)
    monkeypatch.setattr(schedule, "_limits", lambda entries: (3, 70))
    monkeypatch.setattr(schedule.PARTS, "value", 3)
    torch.manual_seed(0)
    return torch.device("cpu")
