"""The conclusion of a study of several data sets, in plain words."""

from collections.abc import Iterator

from gcnlab.report.across.table import ONLY_THESE, named, pooled_difference, reference
from gcnlab.report.table import counted
from gcnlab.store.multi_results import MultiResults, Pooled

_MOST_LINES = 3  # of one kind
_NEXT = "Next, each data set's own study says which model to use there, and how to decide the rest."
_OTHER_OUTCOMES = {
    "worse": "Worse on average",
    "equivalent": "Equivalent on average",
    "no gain": "No gain on average",
    "cannot tell": "Undecided",
}
_EFFECT_OUTCOMES = {
    "main effect": {"better": "{} helps", "worse": "{} hurts"},
    "interaction": {
        "better": "the changes in {} do better together than their separate effects suggest",
        "worse": "the changes in {} do worse together than their separate effects suggest",
    },
}


def closing_lines(results: MultiResults) -> list[str]:
    """Return the main finding in one sentence, and then the sentences that qualify it."""
    tried = [
        pooled
        for pooled in results.variants
        if pooled.role == "variant" or (pooled.role == "baseline" and _is_judged(pooled))
    ]
    tried = [pooled for pooled in tried if pooled.name != reference(results)]
    is_pooled = any(pooled.difference is not None for pooled in tried)
    lines = [*(_pooled(results, tried) if is_pooled else _not_pooled(results, tried))]
    lines += _graph(results)
    lines += _effects(results)
    lines += _disagreements([*tried, *results.effects])
    lines += _cautions(results)
    if tried:
        lines += _ranking(results)
    return [*lines, *[ONLY_THESE] * is_pooled, _NEXT]


def _is_judged(pooled: Pooled) -> bool:
    """A baseline is judged only if the study compares its rows with another one."""
    return pooled.difference is not None or bool(pooled.ahead or pooled.behind)


def _other_side(results: MultiResults) -> str:
    name = reference(results)
    return "the baseline" if name == "baseline" else name


def _over(names: list[str], results: MultiResults) -> str:
    if len(names) == len(results.data_sets) > 1:
        return f"averaged over these {counted(len(names), 'data set')}"
    return f"averaged over {named(names)}" if names[1:] else f"on {names[0]}"


def _size(pooled: Pooled, results: MultiResults) -> str:
    unit = " points" * results.data_sets[0].results.in_percent
    return pooled_difference(pooled, results) + unit


def _pooled(results: MultiResults, tried: list[Pooled]) -> Iterator[str]:
    other = _other_side(results)
    winners = [pooled for pooled in tried if pooled.verdict == "better"]
    # A win on every data set says more than a larger one on a few.
    winners.sort(key=lambda one: (len(one.data_sets), abs(one.difference or 0)), reverse=True)
    if winners:
        best = winners[0]
        over = _over(best.data_sets, results)
        yield f"{best.name} beats {other}, {over}: {_size(best, results)}."
    elif any(pooled.interval for pooled in tried):
        over = _over([part.name for part in results.data_sets], results)
        yield f"No change is shown to beat {other}, {over}."
    else:
        yield "This study cannot tell a change from noise: it has too few runs or labels."
        return
    if winners[1:]:
        yield f"Also better on average: {named([pooled.name for pooled in winners[1:]])}."
    for verdict, words in _OTHER_OUTCOMES.items():
        if names := [pooled.name for pooled in tried if pooled.verdict == verdict]:
            yield f"{words}: {named(names)}."


def _not_pooled(results: MultiResults, tried: list[Pooled]) -> Iterator[str]:
    other = _other_side(results)
    if not tried:
        yield "No change was tried, so there is nothing to pool."
    elif not results.not_pooled:
        yield "No change has a pooled verdict, because runs failed."
    else:
        yield f"There is no pooled verdict, because {results.not_pooled}."
    winners = sorted((one for one in tried if one.better), key=lambda one: -len(one.better))
    for pooled in winners[:_MOST_LINES]:
        yield f"{pooled.name} beats {other} on {named(pooled.better)}."
    if tried and not winners:
        yield f"No change is shown to beat {other} on any data set."


def _graph(results: MultiResults) -> Iterator[str]:
    mlp = next((pooled for pooled in results.variants if pooled.name == "mlp"), None)
    if mlp is None or not mlp.worse or reference(results) != "baseline":
        return
    sentence = f"The graph helps on {named(mlp.worse)}"
    if mlp.difference is not None:
        over = _over(mlp.data_sets, results)
        sentence += f"; without it, the score changes by {_size(mlp, results)}, {over}"
    yield f"{sentence}."


def _effects(results: MultiResults) -> Iterator[str]:
    shown = [effect for effect in results.effects if effect.verdict in ("better", "worse")]
    shown.sort(key=lambda effect: -abs(effect.difference or 0))
    for effect in shown[:_MOST_LINES]:
        finding = _EFFECT_OUTCOMES[effect.role][effect.verdict or ""].format(effect.name)
        yield f"In the grid, on average, {finding}: {_size(effect, results)}."
    if not shown and any(effect.interval for effect in results.effects):
        yield "No effect in the grid is shown to help or hurt on average."


def _disagreements(entries: list[Pooled]) -> Iterator[str]:
    split = [pooled for pooled in entries if pooled.better and pooled.worse]
    for pooled in split[:_MOST_LINES]:
        yield (
            f"The data sets disagree about {_title(pooled)}: it is better on "
            f"{named(pooled.better)}, but worse on {named(pooled.worse)}."
        )
    if more := [_title(pooled) for pooled in split[_MOST_LINES:]]:
        yield f"They also disagree about {named(more)}."
    # Where the mean is undecided too, differing signs are no news.
    decided = [one for one in entries if one.verdict in ("better", "worse") and one not in split]
    if mixed := [_title(pooled) for pooled in decided if pooled.ahead and pooled.behind]:
        yield f"The data sets do not all point the same way on {named(mixed)}."


def _title(pooled: Pooled) -> str:
    """An effect can have the same name as a row."""
    is_effect = pooled.role in _EFFECT_OUTCOMES
    return f"the {pooled.role} {pooled.name}" if is_effect else pooled.name


def _cautions(results: MultiResults) -> Iterator[str]:
    controls = [one for one in results.variants if one.role == "control" and one.better]
    for pooled in controls[:_MOST_LINES]:
        yield f"The control {pooled.name} beats {_other_side(results)} on {named(pooled.better)}."
    if failed := [pooled for pooled in results.variants if pooled.failed]:
        where = dict.fromkeys(name for pooled in failed for name in pooled.failed)
        yield f"Runs of {named([pooled.name for pooled in failed])} failed on {named([*where])}."
    if leaky := [part.name for part in results.data_sets if part.results.data["leaks"]]:
        yield f"A leak may be behind the scores on {named(leaky)}."


def _ranking(results: MultiResults) -> Iterator[str]:
    ranks = {one.name: one.mean_rank for one in results.variants if one.mean_rank is not None}
    if len(set(ranks.values())) > 1:
        best = min(ranks.values())
        names = [name for name, rank in ranks.items() if rank == best]
        yield f"The best mean rank among {len(ranks):,} rows is {best:.2f}, for {named(names)}."
