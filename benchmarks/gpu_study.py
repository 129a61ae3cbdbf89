"""A 20-run study of a small GCN on one GPU, against PyG.

python benchmarks/gpu_study.py
"""

import statistics

import torch
import torch.nn.functional as F
from harness import race, report, warmed
from peers import GCN, edges_of, features_of
from training import RUNS, SMALL

import gcnlab


class Peer:
    """Its best epoch is tracked on the device, so that nothing waits for a result."""

    def __init__(self, data, tuned, captured=False):
        self.data, self.tuned, self.captured = data, tuned, captured
        edges = edges_of(data, "edge_index" if tuned else None)
        self.inputs = [t.cuda() for t in (features_of(data, False, True, None), *edges)]
        labels = torch.tensor(data.target.values).cuda()
        parts = [torch.tensor(nodes).cuda() for nodes in vars(data.split(0, 0)).values()]
        self.train, self.valid, self.test = ((nodes, labels[nodes]) for nodes in parts)

    def run(self, seed):
        torch.manual_seed(seed)
        widths = self.data.num_features, len(self.data.target.names)
        model = GCN(SMALL, *widths, normalize=not self.tuned).cuda()
        settings = {"fused": self.tuned, "capturable": self.captured, "lr": SMALL.lr}
        adam = torch.optim.Adam(model.parameters(), weight_decay=SMALL.weight_decay, **settings)
        best = torch.zeros(2, dtype=torch.long, device="cuda")

        def epoch():
            adam.zero_grad()
            F.cross_entropy(model.train()(*self.inputs)[self.train[0]], self.train[1]).backward()
            adam.step()
            with torch.no_grad():
                chosen = model.eval()(*self.inputs).argmax(1)
                right = torch.stack([(chosen[n] == y).sum() for n, y in (self.valid, self.test)])
                best.copy_(torch.where(right[0] > best[0], right, best))

        epoch()
        again = epoch
        if self.captured:
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin()
            epoch()
            graph.capture_end()
            again = graph.replay
        for _ in range(SMALL.epochs - 1):
            again()
        return best[1].item() / len(self.test[0])

    def study(self, runs=RUNS):
        with torch.cuda.stream(_STREAM):
            return [self.run(seed) for seed in range(runs)]


if __name__ == "__main__":
    _STREAM = torch.cuda.Stream()
    data, scores = gcnlab.load("cora"), {}
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print(f"Cora, 2 x 16, 200 epochs with validation, {RUNS} runs")
    peers = {
        "PyG, cached graph, fused Adam": Peer(data, tuned=True),
        "the same in a CUDA graph": Peer(data, tuned=True, captured=True),
        "PyG as in its examples": Peer(data, tuned=False),
    }
    torch.cuda.synchronize()

    def ours():
        options = {"runs": RUNS, "controls": False, "progress": False, "device": "cuda"}
        scores["gcnlab"] = gcnlab.compare(data, SMALL, [], **options)["baseline"].scores

    for peer in peers.values():
        peer.study(1)
    calls = {name: lambda n=name: scores.update({n: peers[n].study()}) for name in peers}
    report("the study", race(warmed({"gcnlab": ours}) | calls, rounds=1, seconds=4))
    means = {name: statistics.fmean(values) for name, values in scores.items()}
    print("  test accuracy:", "; ".join(f"{name} {100 * mean:.1f}" for name, mean in means.items()))
    if max(means.values()) - min(means.values()) > 0.01:
        raise SystemExit("the accuracies differ by more than a point")
