"""Recognising several data sets in `compare`'s first argument, and checking a request for each."""

import gc
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gcnlab.api.request import Request
from gcnlab.data import Dataset
from gcnlab.data.features.given_roles import overridden
from gcnlab.data.sources.named import known_name
from gcnlab.errors import InputError
from gcnlab.problems.registry import first_split_and_metric
from gcnlab.spec.plan import Plan, is_plan, plan_from
from gcnlab.store.multi_folder import MultiFolder
from gcnlab.store.multi_plan import Settings, is_multi_plan, read_multi_plan

# Small data sets stay in memory between their check and their turn; the others are read again.
_KEPT_BYTES = 1 << 28

type Requester = Callable[[Any, dict[str, Any]], Request]  # takes the data and its options


@dataclass(frozen=True)
class Given:
    """One data set as the user gave it."""

    name: str | None  # None until the data is read
    data: Any
    options: Mapping[str, Any] = field(default_factory=dict)  # its own options of `load`
    settings: Settings | None = None  # its part of the study.toml that `data` names


@dataclass
class Checked:
    """A data set whose request is known to be good."""

    name: str
    given: Given
    plan: Plan
    fingerprint: str
    graph: str
    kept: Request | None


def is_several(data: Any) -> bool:
    """`load` takes no list and no dict, except SciPy's sparse matrix that is a kind of dict."""
    if isinstance(data, list | tuple | Mapping):
        return not hasattr(data, "tocsr")
    return multi_plan_path(data) is not None


def multi_plan_path(data: Any) -> Path | None:
    """Return the study.toml of several data sets that `data` names, itself or by its folder."""
    if not isinstance(data, str | Path) or (isinstance(data, str) and known_name(data)):
        return None
    path = Path(os.path.expanduser(data))  # noqa: PTH111 - `Path` raises on an unknown ~user
    if is_plan(data):
        return path if is_multi_plan(path) else None
    folder = MultiFolder(path)
    return folder.plan_path if folder.is_study() else None


def given_data_sets(data: Any) -> list[Given]:
    if (path := multi_plan_path(data)) is not None:
        return [Given(name, path, settings=own) for name, own in read_multi_plan(path).items()]
    if not data:
        raise InputError("no data set was given")
    if isinstance(data, Mapping):
        given = [_named(name, one) for name, one in data.items()]
    else:
        given = [_unnamed(one) for one in data]
    for one in given:
        if is_several(one.data):
            raise InputError(f"{one.name or one.data} holds several data sets, so give it alone")
    return given


def _named(name: Any, data: Any) -> Given:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"each data set needs a text as its name, not {name!r}")
    options = dict(data) if isinstance(data, Mapping) and is_several(data) else {"data": data}
    if all(options.get(key) is None for key in ("data", "nodes", "edges")):
        raise InputError(f"{name}: no data was given")  # `load` would generate a graph
    return Given(name, options.pop("data", None), options)


def _unnamed(data: Any) -> Given:
    """Graphs in memory have no names, and a list of them could also be one set of small graphs."""
    if not isinstance(data, str | Path | Dataset):
        raise InputError(
            f"a list of data sets takes names, paths and Datasets, not a {type(data).__name__}; "
            "give others in a dict by name"
        )
    return Given(None, data)


def check_all(given: Sequence[Given], options: dict[str, Any], make: Requester) -> list[Checked]:
    """Check each request in turn, so that no mistake waits until others have been trained."""
    from gcnlab.study.pooling import graph_key

    checked: list[Checked] = []
    room = _KEPT_BYTES
    for one in given:
        request = _request(one, options, make)
        data = request.data
        name = one.name or data.name
        size = _size(data)
        kept = request if size <= room else None
        room -= size if kept else 0
        checked.append(Checked(name, one, request.plan, data.fingerprint, graph_key(data), kept))
        del request, data  # before the next one is read
        _refuse_repeat(checked)
    _name_apart(checked)
    return checked


def take_request(one: Checked, options: dict[str, Any], make: Requester) -> Request:
    """Hand over a data set's request, so that its memory is freed once the caller is done."""
    if one.kept is None:
        gc.collect()  # a finished study's reference cycles still hold the data set before
    request = one.kept or _request(one.given, options, make)
    one.kept = None
    if request.data.fingerprint != one.fingerprint:
        raise InputError(f"{one.name} changed while this study was running; repeat the command")
    return request


def _request(given: Given, options: dict[str, Any], make: Requester) -> Request:
    with _naming(given):
        data = given.data if given.settings is None else plan_from(given.settings, given.data)
        request = make(data, overridden(options, dict(given.options)))
        first_split_and_metric(request.data, request.plan)  # else checked only at its turn
    return replace(request, folder=None)  # a stored study that is given as data stays as it is


@contextmanager
def _naming(given: Given) -> Iterator[None]:
    """Say which data set an error is about, unless the message does."""
    label = _label(given)
    try:
        yield
    except InputError as error:
        if given.name is None and label in str(error):
            raise
        raise InputError(f"{label}: {error}") from None


def _label(given: Given) -> str:
    return given.name or (given.data.name if isinstance(given.data, Dataset) else str(given.data))


def _refuse_repeat(checked: list[Checked]) -> None:
    *earlier, last = checked
    for other in earlier:
        if other.fingerprint == last.fingerprint:
            raise InputError(
                f"{_label(other.given)} and {_label(last.given)} are the same data, "
                "which would count twice; leave one out"
            )


def _name_apart(checked: list[Checked]) -> None:
    """Tell files of one name apart by their paths, and other data by its place in the list."""
    counts = Counter(one.name for one in checked)
    for place, one in enumerate(checked, 1):
        if counts[one.name] > 1:
            is_path = isinstance(one.given.data, str | Path)
            one.name = _short_path(one, checked) if is_path else f"{one.name} ({place})"


def _short_path(one: Checked, checked: list[Checked]) -> str:
    """Return the shortest end of a data set's path that no other's path ends in."""
    own = Path(_label(one.given)).parts
    others = [Path(_label(other.given)).parts for other in checked if other is not one]
    length = 1
    while length < len(own) and any(parts[-length:] == own[-length:] for parts in others):
        length += 1
    return "/".join(own[-length:])


def _size(data: Dataset) -> int:
    """Estimate the bytes that the data holds. A sparse entry has a value and an index."""
    entries = getattr(data.features, "nnz", None)
    features = 4 * data.num_nodes * data.num_features if entries is None else 8 * entries
    return int(features + data.edge_index.nbytes + data.labels.values.nbytes)
