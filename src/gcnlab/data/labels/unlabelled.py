"""Finding the label values, such as `unknown`, that mean a node has no label."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gcnlab.data.labels.building import without_classes
from gcnlab.data.names import fold, quoted
from gcnlab.data.raw import Array
from gcnlab.data.reading import Reading
from gcnlab.data.splits.choosing import is_rule, rule_text
from gcnlab.data.splits.given import column_splits, given_splits
from gcnlab.data.tables.cells import MISSING_WORDS
from gcnlab.data.tables.ids import id_text
from gcnlab.data.target import Target
from gcnlab.errors import InputError

# As `fold` spells them. Among text, `none` is an answer, and `NA` a region or a code.
_UNKNOWN_WORDS = MISSING_WORDS - {"none", "nil", "na"} | {
    *("unknown", "unk", "notknown", "unlabelled", "unlabeled", "notlabelled", "notlabeled"),
    *("nolabel", "undefined", "unassigned", "unclassified", "unspecified", "notavailable", "tbd"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),  # a spreadsheet's failed formula
}


class Unlabelled:
    """The `unlabelled` option. Each value given must occur; `""` says that there are none."""

    def __init__(self, reading: Reading) -> None:
        given = reading.options.unlabelled
        self._reading = reading
        self._is_given = given is not None
        self._texts: list[str] = []
        if given is not None:
            is_several = isinstance(given, Iterable) and not isinstance(given, str)
            self._texts = sorted(set(id_text(list(given) if is_several else [given])) - {""})
            reading.raw.decisions["unlabelled"] = self._texts or [""]
        self._unmet = dict.fromkeys(self._texts)

    def marks(self, labels: Array | Sequence[str]) -> Array:
        """Mark the labels that the option names."""
        if not self._texts:
            return np.zeros(np.shape(labels), bool)
        texts = id_text(np.ravel(np.asarray(labels, object)))
        marked = np.isin(texts, self._texts)
        for text in set(texts[marked]):
            self._unmet.pop(text, None)
        return marked.reshape(np.shape(labels))

    def require_met(self, column: str) -> None:
        for text in self._unmet:
            raise InputError(f"--unlabelled cannot act: no node has {text!r} as its {column!r}")

    def ask_about(self, names: Sequence[str], column: str, *, could_be_classes: bool) -> None:
        """Raise if the option was not given and a value such as `unknown` may mean no label."""
        if self._is_given or self._reading.raw.published:
            return
        doubtful = [name for name in names if _may_mean_unknown(name, names, could_be_classes)]
        fewest = 3 if self._reading.options.task == "multiclass" else 2
        if not doubtful or len(names) - len(doubtful) < fewest:
            return
        options = " ".join(f"--unlabelled {shlex.quote(name)}" for name in doubtful)
        otherwise = ', or if it is a class, --unlabelled ""' * could_be_classes
        raise InputError(
            f"label {column!r} has {quoted(doubtful)} among its values; if that means no label, "
            f"say {options}{otherwise}"
        )

    def without_unsplit_classes(self, target: Target) -> Target:
        """Drop the classes that are in no part of a given split, since they mark unknown nodes."""
        if self._is_given or not (parts := self._given_parts()):
            return target
        used = target.values[np.concatenate(parts)]
        in_split = np.bincount(used[used >= 0], minlength=len(target.names)) > 0
        left_out = ~in_split & (target.sizes() > 0)
        if not left_out.any() or in_split.sum() < 2:
            return target
        names = quoted(name for name, out in zip(target.names, left_out, strict=True) if out)
        nodes = np.flatnonzero(target.labelled & left_out[target.values])
        message = f"nodes of class {names}, which is in no part of the split, read as unlabelled"
        self._reading.note("unsplit_classes", message, nodes)
        return without_classes(target, left_out)

    def _given_parts(self) -> list[Array]:
        options, rule = self._reading.options, rule_text(self._reading.options.split)
        # A copy, as the split is read again and noted once the labels are known.
        raw = replace(self._reading.raw, notes=[], decisions={})
        reading = replace(self._reading, raw=raw, columns=dict(self._reading.columns))
        if options.time is not None or (rule != "own" and is_rule(rule)):
            return []
        if options.split is None or rule == "own":
            splits = raw.splits or column_splits(reading)
        else:
            splits = given_splits(reading, options.split)[0]
        return [part for split in splits for part in split.parts]


def _may_mean_unknown(name: str, names: Sequence[str], are_classes: bool) -> bool:
    if name == "-1":  # beside -2, it is a step on a scale
        return are_classes and sum(other.startswith("-") for other in names) == 1
    word = fold(name)
    return (word.strip("<>()[]") or word) in _UNKNOWN_WORDS
