"""A study's plan, and reading it from study.toml."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from gcnlab.errors import InputError
from gcnlab.validation import validated

USUAL_CONTROLS = "usual"  # stands for those of the kind of problem, until the data is read
DEFAULT_CONTROLS = (USUAL_CONTROLS,)
TUNED = "tuned"  # the variant that `tune` found

# The data options that may name a file.
_PATH_OPTIONS = ("data", "nodes", "edges", "features", "split", "label", "time")


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    runs: int | None = Field(default=None, ge=1, le=10_000)  # None to run until decided
    max_runs: int | None = Field(default=None, ge=2, le=10_000)  # the cap on those
    seed: int = Field(default=0, ge=0, lt=2**63)
    metric: str | None = None
    margin: float | None = Field(default=None, ge=0)  # None for the default of the metric
    controls: tuple[str, ...] = DEFAULT_CONTROLS
    tune: int = Field(default=0, ge=0, le=10_000)  # trials for each variant
    only_split: int | None = Field(default=None, ge=1)  # which given split to stay within
    whole_graph: bool = False  # never switch to mini-batches for want of memory
    plugins: tuple[str, ...] = ()
    data: dict[str, Any] | None = None  # the options of `load`
    baseline: dict[str, Any] = Field(default_factory=dict)
    variants: dict[str, dict[str, Any]] | None = None  # None for the standard modifications
    against: dict[str, str] = Field(default_factory=dict)  # variants judged by another variant
    reference: str | None = None  # the row that all others are judged by, if not the baseline
    grid: dict[str, list[Any]] = Field(default_factory=dict)
    sweep: dict[str, list[Any]] = Field(default_factory=dict)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        return validated(cls, values, "study setting")

    def but(self, **changes: Any) -> Self:
        """Return a copy with these changes, ignoring those that are None."""
        return self.checked(dict(self) | {k: v for k, v in changes.items() if v is not None})

    def parts_used(self, test_parts: int) -> int:
        """Return how many of the data's folds or given splits the runs take in turn."""
        return test_parts if self.only_split is None else 1

    def split_number(self, run: int, test_parts: int) -> int:
        """Return which of the data's splits this run uses. Both count from 0.

        Tuning is done for each fold, so a tuned study keeps its first folds in every round.
        """
        if self.only_split is not None:
            return self.only_split - 1
        return run % test_parts if self.tune and test_parts > 1 else run

    def to_toml(self) -> str:
        import tomli_w

        values = {key: value for key, value in self if value is not None}
        if not self.grid:
            del values["grid"]
        values["variants"] = {
            name: {key: "none" if value is None else value for key, value in changes.items()}
            for name, changes in (self.variants or {}).items()
        }
        return tomli_w.dumps(values)


def is_plan(data: Any) -> bool:
    return isinstance(data, str | Path) and str(data).lower().endswith(".toml")


def read_plan(path: Path, needs_data: bool = True) -> Plan:
    """Read a study.toml. Relative paths in it start from its own folder."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None
    return plan_from(values, path, needs_data)


def plan_from(values: dict[str, Any], path: Path, needs_data: bool = True) -> Plan:
    """Check the settings of one study, which were read from the file at `path`."""
    try:
        plan = Plan.checked(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if needs_data and not plan.data:
        raise InputError(
            f"{path} has no [data] table, as its data came from memory or was left out; "
            "add one, or repeat the study from Python"
        )

    def located(value: Any) -> Any:
        named_file = isinstance(value, str) and ("." in value or "/" in value)
        beside = path.parent / str(value)
        return str(beside.resolve()) if named_file and beside.exists() else value

    options = (plan.data or {}).items()
    data = {key: located(value) if key in _PATH_OPTIONS else value for key, value in options}
    return plan.but(data=data or None, plugins=[located(plugin) for plugin in plan.plugins])
