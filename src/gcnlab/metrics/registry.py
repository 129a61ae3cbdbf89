"""The metrics by name: those that are built in, their other spellings, and users' own."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, overload

from gcnlab.errors import InputError, unknown
from gcnlab.metrics import classes, ranking, regression
from gcnlab.metrics.links import LINK_KINDS, RANKING, LinkAuc, on_links
from gcnlab.metrics.metric import CODE_MARK, Formula, Metric
from gcnlab.metrics.user_function import Takes, UserFunction

_CLASSES = ("binary", "multiclass")
_YES_OR_NO = ("binary", "multilabel")


def _error(name: str, formula: Formula) -> Metric:
    unit = regression.label_spread
    return Metric(name, ("numeric",), formula, lower_is_better=True, in_percent=False, unit=unit)


_AVERAGE_PRECISION = Metric(
    "average_precision", _YES_OR_NO, ranking.average_precision, compares_groups=False
)
_LOG_LOSS = Metric(
    "log_loss",
    (*_CLASSES, "multilabel"),
    classes.log_loss,
    lower_is_better=True,
    in_percent=False,
    reads_probabilities=True,
)
# The first that suits a kind of label is its default.
METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Metric("accuracy", _CLASSES, classes.accuracy),
        Metric("macro_f1", _CLASSES, classes.macro_f1),
        Metric("micro_f1", ("multilabel",), classes.micro_f1),
        Metric("balanced_accuracy", _CLASSES, classes.balanced_accuracy),
        Metric("f1", ("binary",), classes.f1, compares_groups=False),
        Metric("roc_auc", _YES_OR_NO, ranking.roc_auc),
        _AVERAGE_PRECISION,
        _LOG_LOSS,
        Metric("r2", ("numeric",), regression.r2),
        _error("rmse", regression.rmse),
        replace(_error("mae", regression.mae), prefers_median=True),
        Metric("link_auc", LINK_KINDS, LinkAuc(1)),
        Metric("historical_auc", ("events",), LinkAuc(2), is_historical=True),
        on_links(_AVERAGE_PRECISION),
        on_links(_AVERAGE_PRECISION, historical=True),
        on_links(_LOG_LOSS),
        *(Metric(name, ("triples",), formula) for name, formula in RANKING.items()),
    )
}
AT_TOP = ("precision@K", "recall@K")
USER_FUNCTIONS: dict[str, UserFunction] = {}

_SPELLINGS = {
    "accuracy": ("acc",),
    "balanced_accuracy": ("balanced_acc",),
    "macro_f1": ("f1_macro",),
    "micro_f1": ("f1_micro",),
    "roc_auc": ("auc", "auroc", "rocauc", "auc_roc"),
    "average_precision": ("ap", "pr_auc", "prauc", "auc_pr", "aucpr", "aupr", "auprc"),
    "log_loss": ("logloss", "cross_entropy", "nll"),
    "r2": ("r²", "r_squared"),
    "rmse": ("root_mean_squared_error",),
    "mae": ("mean_absolute_error",),
    "link_auc": ("link_roc_auc",),
    "link_average_precision": ("link_ap",),
    "historical_average_precision": ("historical_ap",),
}
_ALIASES = {other: name for name, others in _SPELLINGS.items() for other in others}
_AT_TOP = re.compile(r"(?P<measure>precision|recall|p|r)(?:@|_at_)(?P<size>.*)")


def metric_named(name: str) -> Metric:
    """Return the metric of that name, in any of its spellings."""
    if metric := find_metric(name):
        return metric
    error = unknown("metric", name, [*METRICS, *AT_TOP, *USER_FUNCTIONS])
    raise InputError(f"{error} (if it is your own, name the file that registers it with --plugin)")


def metric_of_identity(identity: str) -> Metric:
    """Return the metric that a run's key records."""
    return metric_named(identity.partition(CODE_MARK)[0])


def find_metric(name: str) -> Metric | None:
    if name in METRICS:
        return METRICS[name]
    if function := user_function(name):
        metric = function.as_metric()
        return metric if metric.name == name else on_links(metric)
    plain = re.sub(r"[\s-]+", "_", name.strip().lower()).removesuffix("_score")
    if found := _AT_TOP.fullmatch(plain):
        return _at_top("precision" if found["measure"][0] == "p" else "recall", found["size"])
    return METRICS.get(_ALIASES.get(plain, plain))


def user_function(name: str) -> UserFunction | None:
    """Return the user's function behind the metric of that name, if there is one."""
    if name in METRICS:
        return None
    return USER_FUNCTIONS.get(name) or USER_FUNCTIONS.get(name.removeprefix("link_"))


def _at_top(measure: str, text: str) -> Metric:
    size: int | Fraction
    if re.fullmatch(r"[0-9]{1,18}", text) and int(text) > 0:
        size = int(text)
        text = str(size)
    elif re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and 0 < Decimal(text[:-1]) < 100:
        size = Fraction(text[:-1]) / 100
        text = f"{Decimal(text[:-1]).normalize():f}%"
    else:
        raise InputError(
            f"in {measure}@K, K is a number of items or a share under 100%, "
            f"as in {measure}@50 or {measure}@10%"
        )
    formula = ranking.AtTop(size, is_recall=measure == "recall")
    return Metric(f"{measure}@{text}", ("binary",), formula, compares_groups=False)


@overload
def register_metric[F: Callable[..., Any]](
    name: str, function: F, *, lower_is_better: bool | None = ..., takes: Takes | None = ...
) -> F: ...
@overload
def register_metric[F: Callable[..., Any]](
    name: F, *, lower_is_better: bool | None = ..., takes: Takes | None = ...
) -> F: ...
@overload
def register_metric[F: Callable[..., Any]](
    name: str | None = ..., *, lower_is_better: bool | None = ..., takes: Takes | None = ...
) -> Callable[[F], F]: ...


def register_metric(
    name: Any = None,
    function: Any = None,
    *,
    lower_is_better: bool | None = None,
    takes: Takes | None = None,
) -> Any:
    """Register a function of your own as `metric=name`, and return it. It is also a decorator.

    Args:
        name: Letters, digits, `_` and `-`. By default, the function's own name.
        function: Takes (y_true, y_pred) or (y_true, y_score) as scikit-learn's metrics do, and
            returns a number. Classes are numbered from 0, and 1 is the positive one of two.
        lower_is_better: By default, this is found by scoring perfect and random predictions.
        takes: What its second argument is: "classes", "probabilities" or "numbers". By default,
            an argument named like `y_pred` gets classes and one named like `y_score` gets
            probabilities. For a numeric label, either gets numbers.

    >>> @gcnlab.register_metric(lower_is_better=True, takes="classes")
    ... def cost(y_true, y_pred):
    ...     return (5 * (y_pred < y_true) + (y_pred > y_true)).mean()
    """
    if function is None and callable(name):
        name, function = None, name
    if function is None:
        return partial(register_metric, name, lower_is_better=lower_is_better, takes=takes)
    name = _name_for(function) if name is None else name
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise InputError(f"a metric's name is letters, digits, _ and -, not {name!r}")
    if _is_built_in(name):
        raise InputError(f"the metric {name!r} is built in; register yours under another name")
    USER_FUNCTIONS.pop(name, None)  # so that the latest comes last
    USER_FUNCTIONS[name] = UserFunction(name, function, lower_is_better, takes)
    return function


def as_metric_name(given: str | Callable[..., Any]) -> str:
    """Return the name by which a study knows a metric, first registering one that is a function.

    A name is not checked here, since the plugin that registers it may be loaded later.
    """
    if isinstance(given, str):
        name = given
    elif not callable(given):
        raise InputError(f"metric must be a name or a function, not {given!r}")
    else:
        if not any(known.function is given for known in USER_FUNCTIONS.values()):
            register_metric(given)
        name = [name for name, known in USER_FUNCTIONS.items() if known.function is given][-1]
    if name in USER_FUNCTIONS:  # a copy hashes anew, as a global that it reads may have changed
        USER_FUNCTIONS[name] = replace(USER_FUNCTIONS[name])
    return name


def _is_built_in(name: str) -> bool:
    return name in METRICS or f"link_{name}" in METRICS


def _name_for(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__).strip("_")
    if not re.fullmatch(r"[A-Za-z]\w*", name):
        return "custom_metric"
    return f"custom_{name}" if _is_built_in(name) else name
