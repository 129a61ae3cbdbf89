"""Predicting each event of a stream from those before it."""

import gcnlab.problems.events.baselines  # noqa: F401 - registers the controls
from gcnlab.problems.events.data import EventDataset, EventRecipe
from gcnlab.problems.events.load import load_events, load_events_with
from gcnlab.problems.links.kind import PairProblem
from gcnlab.problems.problem import ExtraMemory
from gcnlab.problems.source import Source
from gcnlab.problems.temporal.data import NORMS_OVER_TIME
from gcnlab.spec import Spec
from gcnlab.spec.components import STATEFUL_NORMS


class Events(PairProblem):
    name = "events"
    title = "future-link prediction"
    tasks = ("events",)
    recipe_type = EventRecipe
    preset = "events"
    modifications = ("heuristics=false", *NORMS_OVER_TIME)
    serves = tuple(("norm", name) for name in STATEFUL_NORMS)
    has_snapshots = True

    load = staticmethod(load_events)
    load_with = staticmethod(load_events_with)
    learner_path = "gcnlab.problems.events.task:EventLearner"
    scorer_path = "gcnlab.problems.events.predict:EventScorer"

    def claims(self, source: Source) -> bool:
        """Claims links with times, and edges with times where the nodes have no label."""
        task, times = source.options.task, source.times
        if times is None or task is not None:
            return task == "events" or (task == "link" and times is not None)
        return not (source.labels_nodes or times[1].of_nodes)

    def extra_memory(self, data: EventDataset, spec: Spec) -> ExtraMemory:
        return ExtraMemory(bytes=300 * len(data.timeline.time))
