"""Switching a whole study to mini-batches when its graph is too large for one pass."""

import math
from collections.abc import Sequence

from gcnlab.errors import InputError
from gcnlab.methods.method import Method
from gcnlab.methods.network import NetworkMethod
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.spec.text import format_changes
from gcnlab.study.experiment import Experiment
from gcnlab.study.planning.resources import memory_for
from gcnlab.study.planning.variants import check_variants
from gcnlab.training.distributed import get_world

BATCH_SIZE = 1024
# A default limit shrinks to ten steps for each full-graph epoch, but not below these values.
_LEAST = {"epochs": 10, "patience": 2}
_MOST_SAMPLED = 750  # nodes for each target. Beyond that, every batch is most of a large graph.


def switch_to_batches(experiment: Experiment, methods: Sequence[Method]) -> bool:
    """Give the baseline a batch size if a network would not fit in memory, and say if it did."""
    plan, data = experiment.plan, experiment.data
    networks = [method for method in methods if isinstance(method, NetworkMethod)]
    can_sample = problem_of(data).can_switch_to_batches
    if get_world().size > 1 and (plan.whole_graph or not can_sample):
        raise InputError("torchrun shares out sampled batches of nodes, but this study uses none")
    if plan.whole_graph or not can_sample or any(one.spec.batch_size for one in networks):
        return False
    base = Spec(**plan.baseline)
    steps = math.ceil(len(data.split(0, plan.seed).train) / BATCH_SIZE)
    changes = {"batch_size": BATCH_SIZE} | {
        key: min(default, max(math.ceil(10 * default / steps), least))
        for key, least in _LEAST.items()
        if getattr(base, key) == (default := getattr(Spec(), key))
    }
    if get_world().size == 1 and base.fanout == Spec().fanout:
        changes["fanout"] = _fanout_for(max(one.hops for one in networks), base.fanout)
    batched = base.where_acting(**changes)
    need = max(memory_for(data, one) for one in networks)
    room = experiment.executor.memory_limit()
    if get_world().size > 1:
        reason = f"{get_world().size} processes share each run"
    # Batches do not help a model whose weights are what is too large.
    elif need > room and max(memory_for(data, one.but(**changes)) for one in networks) < 0.8 * need:
        reason = f"the whole graph may need {need / 1e9:,.0f} GB, of {room / 1e9:,.0f} GB here"
    else:
        return False
    experiment.plan = plan.but(baseline=batched.settings())
    shown = format_changes(batched.changes_from(base))
    experiment.note(f"{reason}, so every variant trains on sampled mini-batches: {shown}")
    check_variants(problem_of(data), experiment.plan, experiment.trainer.factories)
    return True


def _fanout_for(hops: int, most: int) -> int:
    return max((n for n in range(2, most + 1) if (n + 1) ** hops <= _MOST_SAMPLED), default=2)
