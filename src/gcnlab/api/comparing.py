from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from gcnlab.api.baseline_only import request_rows
from gcnlab.api.data_sets import is_several
from gcnlab.api.multi_running import compare_on_each
from gcnlab.api.multi_study import MultiStudy
from gcnlab.api.request import Changes, Request, Variants
from gcnlab.api.study import Study


@overload
def compare(
    data: list[Any] | tuple[Any, ...] | Mapping[str, Any],
    base: Changes | None = None,
    variants: Variants | None = None,
    **options: Any,
) -> MultiStudy: ...


@overload
def compare(
    data: Any = None,
    base: Changes | None = None,
    variants: Variants | None = None,
    *,
    preset: str | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    against: str | None = None,
    baseline_only: bool = False,
    runs: int | None = None,
    max_runs: int | None = None,
    seed: int | None = None,
    metric: str | Callable[..., Any] | None = None,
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
) -> Study: ...


def compare(
    data: Any = None,
    base: Changes | None = None,
    variants: Variants | None = None,
    *,
    preset: str | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    against: str | None = None,
    baseline_only: bool = False,
    runs: int | None = None,
    max_runs: int | None = None,
    seed: int | None = None,
    metric: str | Callable[..., Any] | None = None,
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
) -> Study | MultiStudy:
    """Train a baseline and its variants on the same splits and seeds, and judge each difference.

    Args:
        data: A `Dataset`, a study.toml, or anything that `gcnlab.load` takes with `data_options`.
            A list of names, paths or `Dataset`s, or a dict by name, runs the same study on each,
            and returns a `MultiStudy` with one table and pooled verdicts.
        base: The baseline, as a `Spec` or as changes such as "layers=3" or {"layers": 3}.
        variants: Changes to the baseline, such as ["residual=add"]. A dict names them, and may also
            hold functions (in_channels, out_channels) -> nn.Module. Default: the standard changes.
        preset: A published setting that the baseline starts from, such as "kipf2017".
        sweep: Values at which every row is repeated, such as {"layers": [2, 4]}.
        grid: Values of which every combination is trained, such as {"norm": ["none", "batch"]},
            for main effects and interactions. The first values are the baseline.
        against: The name of the row to judge every other row against, in place of the baseline.
        baseline_only: Train the baseline alone, with no variants and no controls.
        runs: Run each row exactly this often. By default, rows run until they are decided.
        max_runs: The most runs that a row gets while it is undecided (default 30).
        seed: The seed for initial weights, dropout and drawn splits (default 0).
        metric: A name such as "accuracy", "average_precision", "precision@100" or "rmse", or a
            function of your own. By default it is chosen from the labels.
        margin: Differences within this count as equivalent. It is a fraction (default 0.01, which
            is 1 point), or an amount in the metric's own units for RMSE and the like.
        controls: False for none, or some of "majority", "label-propagation" and "mlp" (the default
            three), "shuffled-edges" and "widened".
        tune: Trials for tuning each variant's training settings first.
        only_split: Use only this one of the data's own splits, counted from 1.
        plugins: Python files that register aggregators, norms or controls.
        out: A folder to store the study in. Runs that are already there are reused.
        keep: Without `out`, store the study in the cache. Otherwise it is deleted with the object.
        device: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one.
        jobs: How many runs train at once. By default, as many as cores and memory allow.
        ray: The address of a Ray cluster to run on, or "local".
        progress: Whether to print progress on stderr.

    Example:
        >>> print(gcnlab.compare("generated", "hidden=16", ["residual=add"], runs=3))
    """

    def make(given: Any, options: dict[str, Any], out: str | Path | None = None) -> Request:
        return request_rows(
            given,
            options,
            base,
            variants,
            preset=preset,
            sweep=sweep,
            grid=grid,
            against=against,
            baseline_only=baseline_only,
            controls=controls,
            plugins=plugins,
            out=out,
            runs=runs,
            max_runs=max_runs,
            seed=seed,
            metric=metric,
            margin=margin,
            tune=tune,
            only_split=only_split,
        )

    def run(request: Request) -> Study:
        from gcnlab.api.running import run_request
        from gcnlab.study.comparison import compare_variants
        from gcnlab.study.executors.machines import Machines

        machines = Machines(jobs, ray, str(device))
        return run_request(request, compare_variants, machines, progress=progress, keep=keep)

    if is_several(data):
        return compare_on_each(data, data_options, make, run, out=out, keep=keep, progress=progress)
    return run(make(data, data_options, out))
