import numpy as np
import pytest
import torch
from helpers import assert_all_close, user_tables, with_gradients

import gcnlab
from gcnlab.nn import WindowedNeighborhoodNorm

pytestmark = pytest.mark.usefixtures("cuda")


def test_a_window_moves_to_the_gpu_in_the_middle_of_a_stream():
    x, edges = torch.randn(200, 8), torch.randint(200, (2, 3000))
    times, results = torch.arange(3000) // 7, []
    for device in ("cpu", "cuda"):
        norm = WindowedNeighborhoodNorm(8, window=20, adaptive=False)
        norm.update(x, edges[:, :1500], times[:1500])
        moved = x.to(device, copy=True).requires_grad_()
        norm.to(device).update(2 * moved, edges[:, 1500:].to(device), times[1500:].to(device))
        found = [*with_gradients(norm(moved).cpu(), [moved]), norm.state_dict()["window_features"]]
        results.append([tensor.cpu() for tensor in found])
    assert_all_close(*results, 1e-4)


@pytest.mark.parametrize(
    ("options", "norm"),
    [
        ({"task": "link"}, "neighborhood"),
        ({"time": "at"}, "window"),
        ({"time": "at", "label": "plan"}, "frozen"),
        ({"time": "at", "label": "plan"}, "none"),
    ],
)
def test_training_without_dropout_follows_the_cpu(options, norm):
    nodes, edges = user_tables()
    edges["at"] = np.random.default_rng(0).permutation(len(edges))
    data = gcnlab.load(nodes=nodes, edges=edges, **options)
    base = {"hidden": 8, "dropout": 0, "input_dropout": 0, "epochs": 2, "norm": norm}
    settings = {"runs": 1, "controls": False, "progress": False}
    gpu, cpu = (gcnlab.compare(data, base, [], device=d, **settings) for d in ("auto", "cpu"))
    assert gpu["baseline"].mean is not None, gpu["baseline"].flags
    np.testing.assert_allclose(gpu.curves()["valid_loss"], cpu.curves()["valid_loss"], rtol=2e-2)
