"""`load` and `load_with`: from what the user has to a `Dataset`."""

from typing import Any

from gcnlab.data import Dataset, Recipe
from gcnlab.data.options import LABEL_KINDS, LoadOptions
from gcnlab.data.sources.dispatch import from_tables
from gcnlab.data.sources.generated import BlockModel
from gcnlab.errors import InputError, unknown
from gcnlab.files import absolute
from gcnlab.problems.registry import PROBLEMS, problem_named
from gcnlab.problems.source import Source
from gcnlab.spec.plan import is_plan, read_plan
from gcnlab.validation import validated

_TRAINING_ONLY = {"label", "unlabelled", "task", "roles", "bipartite"}
_TRAINING_ONLY |= {"split", "group", "split_seed", "inductive", "scored_later"}


def load(data: Any = None, **options: Any) -> Dataset:
    """Reads a graph, cleans its edges, encodes its features and settles its split.

    Args:
        data: A built-in name, a graph file or folder, a PyG `Data`, a NetworkX graph, a SciPy
            matrix or a `Dataset`. With neither this nor tables, the built-in generated graph.
        **options: The command line's data options. `nodes` and `edges` give tables, as files or
            frames. The others are label, unlabelled, id, source, target, weight, relation,
            features, directed, bipartite, task, roles, split, group, split_seed, time,
            scored_later, inductive, encoding, header and row_order.

    Example:
        data = gcnlab.load(nodes="users.csv", edges="follows.csv", label="churned")
    """
    chosen = validated(LoadOptions, {"data": data, **options}, "data option")
    if isinstance(data, Dataset):
        chosen.refuse(*options, because="the data is loaded already; give it to the first load")
        return data
    tasks = [*LABEL_KINDS, *(task for problem in PROBLEMS.values() for task in problem.tasks)]
    if chosen.task not in (None, *tasks):
        raise unknown("task", options["task"], tasks)
    source = Source(chosen)
    return next(p for p in reversed(PROBLEMS.values()) if p.claims(source)).load(source)


def generate(**options: float) -> Dataset:
    """A generated graph. Options: nodes, degree, classes, features, homophily, skew and seed.

    `homophily` is the share of edges within a class. `skew` is the standard deviation of the
    logarithm of a node's expected degree.
    """
    return load(BlockModel.checked(options).text())


def load_with(recipe: Recipe, data: Any = None, **options: Any) -> Dataset:
    """Reads the same, a grown or another graph just as the one that `recipe` came from.

    Nothing is fitted, and no label is read. The id, source, target, weight, relation and time
    columns have their old names, unless these options give new ones.
    """
    chosen = validated(LoadOptions, {"data": data, **options}, "data option")
    chosen.refuse(*_TRAINING_ONLY, because="it only applies to training")
    if isinstance(data, Dataset):
        chosen.refuse(*options, because="the data is loaded already")
        if data.was_read_by(recipe):
            return data
        if data.options is None:
            raise InputError(
                f"{data.name} was encoded for another model; give the graph or tables themselves"
            )
        return load_with(recipe, **_for_scoring(recipe, data.options))
    if is_plan(data):
        stored = read_plan(absolute(str(data))).data or {}
        return load_with(recipe, **_for_scoring(recipe, stored) | options)
    if data is None and not from_tables(chosen):
        raise InputError("no graph to score: give a data argument, or --nodes and --edges")
    if "time" not in recipe.reads:
        chosen.refuse("time", because="this model reads no times")
    return problem_named(recipe.kind).load_with(recipe, chosen)


def read_recipe(stored: dict[str, Any]) -> Recipe:
    """A recipe from its JSON, as the type that its kind of problem has."""
    return problem_named(str(stored.get("kind", Recipe.kind))).recipe_type.from_dict(stored)


def _for_scoring(recipe: Recipe, options: dict[str, Any]) -> dict[str, Any]:
    unused = {*_TRAINING_ONLY, "directed", *([] if recipe.weight else ["weight"])}
    unused |= {"relation", "time"} - set(recipe.reads)
    return {key: value for key, value in options.items() if key not in unused}
