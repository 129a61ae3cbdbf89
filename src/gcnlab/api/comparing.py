from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gcnlab.api.request import Changes, Variants, make_request
from gcnlab.api.study import Study


def compare(
    data: Any = None,
    base: Changes | None = None,
    variants: Variants | None = None,
    *,
    preset: str | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    runs: int | None = None,
    seed: int | None = None,
    metric: str | None = None,
    margin: float | None = None,
    controls: bool | Sequence[str] | None = None,
    tune: int | None = None,
    only_split: int | None = None,
    plugins: Sequence[str | Path] = (),
    out: str | Path | None = None,
    keep: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    ray: str | None = None,
    progress: bool = True,
    **data_options: Any,
) -> Study:
    """Trains a baseline and its variants on shared splits and seeds, and judges each difference.

    Args:
        data: A `Dataset`, a study.toml, or whatever `gcnlab.load` takes, with `data_options`.
        base: The baseline: a `Spec`, or changes to `preset` or to the default one.
        variants: Texts such as "residual=add", or a dict from names to a `Spec`, changes, or a
            function of (in_channels, out_channels) that makes a model. By default, the standard
            modifications, one at a time.
        sweep: Repeats everything at each value of these keys.
        runs: Runs of each variant; 10 by default.
        margin: The difference within which variants are equivalent; 0.01 by default.
        controls: False for none, or some of majority, label-propagation and mlp (the default
            three), shuffled-edges and widened.
        tune: Gives every variant this many trials of its training settings first.
        only_split: Stays within this one of the data's own splits, counted from 1.
        plugins: Python files that register aggregators or norms.
        out: A folder to store the study in; runs already there are reused.
        keep: With no `out`, stores the study in the user's cache, and not only while it lives.
        device: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one.
        jobs: How many runs go at once; by default, what cores and memory allow.
        ray: A Ray cluster's address, or "local", to run on.
    """
    request = make_request(
        data,
        data_options,
        base=base,
        preset_name=preset,
        variants=variants,
        sweep=sweep,
        controls=controls,
        plugins=plugins,
        out=out,
        runs=runs,
        seed=seed,
        metric=metric,
        margin=margin,
        tune=tune,
        only_split=only_split,
    )
    from gcnlab.api.running import run_request
    from gcnlab.study.comparison import compare_variants
    from gcnlab.study.executors.machines import Machines

    machines = Machines(jobs, ray, str(device))
    return run_request(request, compare_variants, machines, progress=progress, keep=keep)
