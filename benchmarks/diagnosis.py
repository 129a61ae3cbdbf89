"""What a diagnosis costs: one snapshot against a forward pass, and a whole study's examination.

python benchmarks/diagnosis.py [snapshots] [studies]
"""

import sys
import time

import torch
from harness import peak_memory, print_machine, race, report, warmed

import gcnlab
from gcnlab.diagnostics.probes.measure import Labels, laplacian_exponent, measure_node_model
from gcnlab.diagnostics.probes.sample import GraphSample
from gcnlab.metrics import METRICS
from gcnlab.study.diagnosis import stored_runs

MODELS = {
    "GCN, 2 x 16": {"hidden": 16},
    "GCN, 6 x 16, skips and neighbourhood norm": {
        "layers": 6,
        "hidden": 16,
        "residual": "add",
        "norm": "neighborhood",
    },
    "GAT, 2 x 64": {"aggregate": "gat", "heads": 4},
}


def snapshot(data, title, changes):
    model = gcnlab.Model(gcnlab.Spec(**changes), data.num_features, len(data.target.names)).eval()
    x, sample = torch.from_numpy(data.features), GraphSample(data.graph, laplacian_exponent(model))
    labels = Labels(data, data.split(0, 0), METRICS["accuracy"], standardized=True)

    def forward():
        return model(x, data.graph)

    calls = {
        "forward pass": torch.no_grad()(forward),
        "snapshot": lambda: measure_node_model(model, forward, sample, labels),
    }
    times = race(warmed(calls))
    report(title, times, {name: peak_memory(call, x.device) for name, call in calls.items()})


def snapshots():
    data = gcnlab.generate(nodes=1_000_000, degree=10, features=16, skew=1.5)
    print(f"\n{data}")
    for title, changes in MODELS.items():
        snapshot(data, title, changes)


def studies():
    examine, spent = stored_runs.update_diagnoses, []

    def timed(*args):
        started = time.perf_counter()
        examine(*args)
        spent.append(time.perf_counter() - started)

    stored_runs.update_diagnoses = timed
    print()
    for title, data in (("the demo", None), ("Cora, the standard variants", "cora")):
        started = time.perf_counter()
        gcnlab.compare(data, runs=10, progress=False)
        print(f"  {title}: {spent[-1]:.2f} s of {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    print_machine()
    for part in (studies, snapshots):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
