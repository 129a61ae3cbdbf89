"""Training every variant for a few epochs on a small subgraph, to catch faults early."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csgraph

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.diagnostics import checks
from gcnlab.methods.network import NetworkMethod
from gcnlab.models import Factory, InputFormat, ModelInput
from gcnlab.problems.registry import first_split_and_metric, problem_of
from gcnlab.spec.plan import Plan
from gcnlab.store.diagnosis import SmokeResult
from gcnlab.study.isolation import isolated
from gcnlab.study.planning.rows import plan_rows
from gcnlab.study.trainer import Trainer, describe_failure
from gcnlab.training import Diverged, train

NODES, EPOCHS = 100, 3
_LABELLED_WANTED = 20


def smoke_test(data: Dataset, plan: Plan, factories: Mapping[str, Factory]) -> list[SmokeResult]:
    """Test every row that trains a network. Nothing is stored."""
    split, metric = first_split_and_metric(data, plan)
    if problem_of(data).scores_in_one_pass:
        known = np.concatenate([split.train, split.valid])
        nodes = connected_nodes(data, known)
        data = replace(data.restricted(nodes), inductive=False)
        labelled = np.flatnonzero(np.isin(nodes, known))
        split = Split(labelled, labelled, labelled[:0])
    else:  # the graph is what such a task learns from, so it stays whole
        split = Split(split.train[-NODES:], split.valid[:NODES], split.test)
    trainer = Trainer(data, metric.name, plan.seed, factories, None)
    return [
        SmokeResult(entry.name, _faults(trainer, entry.method, split))
        for entry in plan_rows(plan, factories, trainer.count_parameters)
        if isinstance(entry.method, NetworkMethod)
    ]


def connected_nodes(data: Dataset, labelled: Array) -> Array:
    """Pick up to `NODES` connected nodes: paths to some labelled ones, then the nearest others."""
    ones, shape = np.ones(data.edge_index.shape[1], bool), (data.num_nodes, data.num_nodes)
    graph = sparse.csr_array((ones, tuple(data.edge_index)), shape)
    parts = csgraph.connected_components(graph, directed=False)[1]
    start = labelled[np.bincount(parts)[parts[labelled]].argmax()]
    order, parents = csgraph.breadth_first_order(graph, start, directed=False)
    chosen = {int(start)}
    for node in order[np.isin(order, labelled)][:_LABELLED_WANTED].tolist():
        path = []
        while node not in chosen:
            path.append(node)
            node = int(parents[node])
        if len(chosen) + len(path) <= NODES:
            chosen.update(path)
    nearest = [node for node in order[:NODES].tolist() if node not in chosen]
    chosen.update(nearest[: NODES - len(chosen)])
    return np.array(sorted(chosen))


def _faults(trainer: Trainer, method: NetworkMethod, split: Split) -> list[str]:
    found: list[str] = []
    try:
        with isolated(trainer.seed, 1, torch.device("cpu")):
            for fault in _check(trainer, method, split):
                found.append(fault)  # so that a crash keeps those before it
    except Exception as error:
        found.append(describe_failure(error))
    return found


def _check(trainer: Trainer, method: NetworkMethod, split: Split) -> Iterator[str]:
    method = method.but(epochs=EPOCHS, patience=0)
    data, spec = trainer.data, method.spec
    model = trainer.build(method, trainer.seed)
    task = trainer.task(model, method, split)
    try:
        train(model, task, spec)
    except Diverged as error:
        yield trainer.why_diverged(method, trainer.seed, split, error.progress.epochs).evidence
        return
    yield from checks.gradients(model, task)
    fresh = trainer.build(method, trainer.seed)
    yield from checks.resets(model, fresh)
    if problem_of(data).scores_in_one_pass:
        view = ModelInput(data.features, data.graph, InputFormat.of(model, spec))
        with torch.no_grad():
            yield from checks.ranges(view.scores(model), data.labels.has_classes)
        if (data.features[1:] != data.features[:-1]).sum():
            yield from checks.own_features(fresh, lambda g: fresh(view.x, g), data.graph)
