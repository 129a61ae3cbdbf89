"""From CSV files with text ids to a ready graph: gcnlab against pandas with PyG.

    python benchmarks/loading.py [--nodes 1000000] [--edges 10000000] [--repeats 3]

Each measurement has a process of its own. Imports are outside the time and inside the peak
memory. Both sides must arrive at the same edges and labels, at full and at one-tenth size.
"""

import argparse
import hashlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def write_tables(folder, num_nodes, num_edges):
    """Rows in random order, with skewed degrees, and so some repeats and self loops."""
    rng = np.random.default_rng(0)
    numbers = rng.choice(16**10, num_nodes, replace=False)
    ids = np.array([f"user_{number:010x}" for number in numbers], dtype=object)
    ages, labels = rng.integers(18, 90, num_nodes), rng.choice(list("abcd"), num_nodes)
    with (folder / "nodes.csv").open("w") as out:
        out.write("id,age,label\n")
        out.writelines(f"{i},{a},{y}\n" for i, a, y in zip(ids, ages, labels, strict=True))
    with (folder / "edges.csv").open("w") as out:
        out.write("source,target\n")
        for start in range(0, num_edges, 10**6):
            count = min(10**6, num_edges - start)
            source = rng.integers(0, num_nodes, count)
            target = (num_nodes * rng.random(count) ** 2).astype(np.int64)
            out.writelines(ids[source] + "," + ids[target] + "\n")


def with_gcnlab():
    import duckdb  # noqa: F401 (gcnlab imports these when it first needs them)
    import pandas  # noqa: F401
    import scipy.sparse  # noqa: F401

    import gcnlab.graph
    import gcnlab.problems.loading

    def run(folder):
        data = gcnlab.load(nodes=folder / "nodes.csv", edges=folder / "edges.csv", label="label")
        assert data.graph.num_nodes == data.num_nodes
        return data.ids, data.edge_index, data.target.values, data.target.names

    return run


def with_pandas():
    import pandas as pd
    import pyg_compat  # noqa: F401
    import torch
    from torch_geometric.data import Data
    from torch_geometric.utils import remove_self_loops, to_undirected

    def run(folder):
        nodes = pd.read_csv(folder / "nodes.csv", dtype={"id": object}, na_filter=False)
        edges = pd.read_csv(folder / "edges.csv", dtype=object, na_filter=False)
        ids = pd.Index(nodes["id"])
        index = np.stack([ids.get_indexer(edges[end]) for end in ("source", "target")])
        del edges
        assert index.min() >= 0
        index = to_undirected(remove_self_loops(torch.from_numpy(index))[0], num_nodes=len(ids))
        labels, names = pd.factorize(nodes["label"])
        age = torch.tensor(nodes[["age"]].to_numpy(), dtype=torch.float32)
        data = Data(x=(age - age.mean()) / age.std(), edge_index=index, y=torch.from_numpy(labels))
        return ids, data.edge_index.numpy(), labels, names

    return run


SIDES = {"gcnlab": with_gcnlab, "pandas + PyG": with_pandas}


def digest(ids, edge_index, labels, names):
    """The same for the same graph, however its nodes are numbered and its edges ordered."""
    ids = np.asarray(ids).astype("S")
    order = np.argsort(ids)
    rank = np.argsort(order)
    pairs = np.sort(rank[edge_index[0]] * len(ids) + rank[edge_index[1]])
    named = np.asarray(list(names)).astype("S")[labels]
    return hashlib.sha256(
        b"".join(a.tobytes() for a in (ids[order], named[order], pairs))
    ).hexdigest()


def measure(side, folder):
    run = SIDES[side]()
    start = time.perf_counter()
    graph = run(folder)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(json.dumps({"seconds": seconds, "peak": peak, "digest": digest(*graph)}))


def compare(num_nodes, num_edges, repeats):
    """Each side's median seconds. The sides take turns, so that they share any drift."""
    results = {side: [] for side in SIDES}
    with tempfile.TemporaryDirectory() as folder:
        # A child inherits this process's peak memory, so the files are made in another.
        script = [sys.executable, __file__, "--folder", folder]
        subprocess.run([*script, f"--nodes={num_nodes}", f"--edges={num_edges}"], check=True)
        for _ in range(repeats):
            for side, runs in results.items():
                runs.append(json.loads(subprocess.check_output([*script, "--side", side])))
    if len({run["digest"] for runs in results.values() for run in runs}) != 1:
        sys.exit("the two sides built different graphs")
    medians = {}
    for side, runs in results.items():
        times = [run["seconds"] for run in runs]
        medians[side] = statistics.median(times)
        print(
            f"{num_nodes:>10,} {num_edges:>11,}  {side:<13} {medians[side]:6.2f} s "
            f"({min(times):.2f} to {max(times):.2f})  {max(r['peak'] for r in runs) / 1e9:.2f} GB"
        )
    return medians


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        measure(args.side, args.folder)
    elif args.folder:
        write_tables(args.folder, args.nodes, args.edges)
    else:
        print(f"{'nodes':>10} {'edge rows':>11}  median of {args.repeats}, {os.cpu_count()} cores")
        small = compare(args.nodes // 10, args.edges // 10, args.repeats)
        full = compare(args.nodes, args.edges, args.repeats)
        print(f"same graphs; gcnlab is {full['pandas + PyG'] / full['gcnlab']:.1f}x as fast")
        print(f"ten times the rows cost it {full['gcnlab'] / small['gcnlab']:.1f}x as much")


if __name__ == "__main__":
    main()
