"""gcnlab outlives a torch release that removes its private names, or changes what they do."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import quick_study, scores

import gcnlab
from gcnlab.jit import tape, torch_private

VARIANTS = ["norm=batch", "aggregate=gat"]
WITHOUT_PRIVATE_NAMES = f"""
import json, pkgutil
import torch
from torch.autograd import forward_ad

def public_only(name, resolve=pkgutil.resolve_name):
    if name.startswith("torch") and ("._" in name or ":_" in name):
        raise AttributeError(name)
    return resolve(name)

pkgutil.resolve_name = public_only
import gcnlab
from gcnlab.jit import torch_private
from helpers import PATH_EDGES, PATH_X, quick_study, scores

assert not torch_private.CAN_REPLAY and torch_private.openmp_entry() is None
study = quick_study({VARIANTS})
assert gcnlab.diagnose(study)
layer = gcnlab.nn.Propagate()
with torch.no_grad(), forward_ad.dual_level():
    out = layer(forward_ad.make_dual(PATH_X, PATH_X), PATH_EDGES)
    torch.testing.assert_close(*forward_ad.unpack_dual(out))
assert not torch_private.in_forward_mode()
compiled = torch.compile(layer, backend="eager")
torch.testing.assert_close(compiled(PATH_X, PATH_EDGES), layer(PATH_X, PATH_EDGES))
print(json.dumps(scores(study)))
"""


def test_no_other_module_uses_a_private_name():
    private = re.compile(r"\b(torch|forward_ad)(\.\w+)*\._(?!_version__)|\._(schema|op)\b")
    files = Path(gcnlab.__file__).parent.rglob("*.py")
    users = [file.name for file in files if private.search(file.read_text(encoding="utf-8"))]
    assert users == ["torch_private.py"]


def test_this_torch_has_every_name():
    assert torch_private.CAN_REPLAY
    assert [name for name, value in vars(torch_private).items() if value is None] == []


def test_the_public_path_gives_the_same_scores():
    command, tests = [sys.executable, "-c", WITHOUT_PRIVATE_NAMES], Path(__file__).parents[1]
    done = subprocess.run(command, cwd=tests, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == scores(quick_study(VARIANTS))


def test_the_public_forms_of_the_list_operations_agree(monkeypatch):
    def results():
        torch.manual_seed(0)
        weights, gradients = torch.randn(2, 2, 5).unbind()
        means, squares, steps = torch.zeros(2, 5), torch.zeros(2, 5), torch.zeros(2)
        settings = {"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0.1}
        for _ in range(3):
            operands = weights, gradients, means, squares, steps
            torch_private.fused_adam(*map(list, operands), **settings)
        torch_private.lerp_each(list(weights), list(gradients), 0.3)
        return weights, steps, torch.stack(list(torch_private.norm_each(list(weights))))

    private = results()
    for name in ("_fused_adam", "_foreach_lerp", "_foreach_norm"):
        monkeypatch.setattr(torch_private, name, None)
    torch.testing.assert_close(results(), private)


@pytest.mark.parametrize("fault", ["skips an operation", "raises"])
def test_a_wrong_recording_is_dropped(monkeypatch, fault):
    expected = quick_study(VARIANTS)
    describe, record, recordings = torch_private.describe, tape.Replayed._record, []

    def misjudge(operation):
        facts = describe(operation)
        if fault == "raises":
            return facts._replace(call=lambda *_, **__: 1 / 0, call_with_outputs=None)
        return facts._replace(computes=False, is_in_place=False)

    monkeypatch.setattr(torch_private, "describe", misjudge)
    monkeypatch.setattr(tape.Replayed, "_record", lambda own: recordings.append(own) or record(own))
    study = quick_study(VARIANTS)
    assert not all(recording.replays for recording in recordings)
    for name in VARIANTS:
        assert study.curves(name).equals(expected.curves(name))
