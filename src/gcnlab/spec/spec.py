"""`Spec`: a model and its training, as one frozen value."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import Any, Self, get_args, get_origin

from pydantic import TypeAdapter, ValidationError, model_serializer

from gcnlab.errors import InputError, unknown
from gcnlab.spec.components import COMMON_KEYS, COMPONENTS, Component, describe_owners, owners
from gcnlab.spec.keys import SQUARE, Keys, Needs
from gcnlab.spec.text import format_value
from gcnlab.validation import explained

_SPELLINGS = {"lambda": "lambda_"}  # a Python keyword
_DEFAULTS = {key: field.default for key, field in Keys.model_fields.items()}
_METADATA = {key: field.metadata for key, field in Keys.model_fields.items()}
# The keys that decide which layers and components exist, in the order that they are settled.
_STRUCTURE = ("transform", "jump", "input_linear", "output_linear", *COMPONENTS, "decay_layers")


class Draft(Keys):
    """Keys with valid names and values, which unlike a `Spec`'s need not act or fit together."""

    def __init__(self, /, **settings: Any) -> None:
        values = canonical_keys(settings)
        for key, value in values.items():
            if _DEFAULTS.get(key, "") is None and value == "none":  # as typed, or in TOML
                values[key] = None
        for key, family in COMPONENTS.items():
            given = values.get(key, _DEFAULTS[key])
            name = values[key] = given if given == "" else given or "none"
            if not isinstance(name, str) or name not in family:
                raise unknown(key, name, family)
            for option, default in family[name].defaults.items():
                values[option] = _parse_like(default, option, values.get(option, default))
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise explained(error, show=format_value) from None

    def component(self, key: str) -> Component:
        """Return the component chosen for `aggregate`, `norm`, `residual` or `decoder`."""
        return COMPONENTS[key][getattr(self, key)]

    def options_of(self, key: str) -> dict[str, Any]:
        """Return the values of the options that `component(key)` declares."""
        return {name: getattr(self, name) for name in self.component(key).options}

    def why_idle(self, key: str) -> str | None:
        """Return what this key needs in order to have an effect, or None if it has one."""
        if key not in COMMON_KEYS:
            declaring = [c for c in map(self.component, COMPONENTS) if key in c.options]
            if not declaring:
                return describe_owners(key)
            if any(component.build for component in declaring):
                return None
        for need in _METADATA[key]:
            if isinstance(need, Needs) and not need.holds(self):
                return need.what
        return None


class Spec(Draft):
    """A model and its training, as one frozen value.

    Each graph layer is `dropout -> conv -> + skip -> norm -> activation`.

    Args:
        **settings: Any of the keys that `gcnlab keys` lists, as values or as text. A key that
            would have no effect, such as `heads` without attention, raises an `InputError`.

    >>> gat = gcnlab.Spec(layers=3, aggregate="gat", heads=8)
    >>> gat.but(aggregate="sage")
    Spec(layers=3, aggregate='sage')
    """

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self.require_acting(canonical_keys(settings))

    @staticmethod
    def require_valid(changes: Mapping[str, Any]) -> None:
        """Check names and ranges, which do not depend on the spec that is to be changed."""
        Draft(**changes)

    def but(self, **changes: Any) -> Self:
        """Return a copy with these changes. Inherited keys that lose their effect are dropped."""
        changed = self.where_acting(**changes)
        changed.require_acting(canonical_keys(changes))
        return changed

    def where_acting(self, **changes: Any) -> Self:
        """Like `but`, except that a change with no effect is left out instead of refused."""
        typed = canonical_keys(changes)
        replaced = self._replaced_options(typed)
        settings = {k: value for k, value in self.settings().items() if k not in replaced} | typed
        draft = Draft(**settings)
        for key in _STRUCTURE:
            if draft.why_idle(key):
                draft = draft.model_copy(update={key: _DEFAULTS[key]})
        return type(self)(**{k: value for k, value in settings.items() if not draft.why_idle(k)})

    def settings(self) -> dict[str, Any]:
        """Return every key that has an effect. `Spec(**spec.settings())` equals `spec`."""
        return {key: value for key, value in self if value is not None and not self.why_idle(key)}

    def resolved(self) -> Self:
        """Return a copy with `norm_position` filled in, which is what gets built and stored."""
        if self.norm_position or self.norm == "none":
            return self
        adaptive = self.norm in ("neighborhood", "frozen", "window")
        early = adaptive and self.component("aggregate").widths < 2
        return self.but(norm_position="before_aggregation" if early else "after_skip")

    def changes_from(self, other: Spec) -> dict[str, Any]:
        """Return the fewest changes that turn `other` into this spec."""
        theirs = dict(other) | other._replaced_options(dict(self))
        return {k: value for k, value in self if theirs.get(k) != value and not self.why_idle(k)}

    def _replaced_options(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The options of the registered components that `typed` swaps in or out, with defaults."""
        defaults: dict[str, Any] = {}
        for key, family in COMPONENTS.items():
            if typed.get(key, getattr(self, key)) != getattr(self, key):
                defaults |= {name: _DEFAULTS.get(name) for name in self.component(key).defaults}
                defaults |= family.get(str(typed[key]), Component()).defaults
        return defaults

    def require_acting(self, typed: Mapping[str, Any]) -> None:
        """Raise an `InputError` if one of these keys has no effect, or if keys conflict."""
        for key, value in typed.items():
            if value is not None and (need := self.why_idle(key)):
                shown = format_value(value)
                raise InputError(f"{key}={shown} would change nothing: it needs {need}")
        self._check_combination()

    def _check_combination(self) -> None:
        parts = {f"{key}={getattr(self, key)}": {*self.options_of(key)} for key in COMPONENTS}
        for (first, own), (second, others) in combinations(parts.items(), 2):
            if shared := own & others:
                raise InputError(
                    f"{first} and {second} both have the option {min(shared)}; rename yours"
                )
        if self.component("aggregate").build is None and self.hidden % self.heads:
            raise InputError(f"heads={self.heads} must divide hidden={self.hidden}")
        if self.layers == 0 and self.decoder == "none":
            raise InputError("layers=0 leaves no model: it needs a decoder, as triples have")
        if self.layers == 0 and not self.heuristics:
            raise InputError("layers=0 with heuristics=false leaves nothing to score a link by")
        if self.decoder == "complex" and self.hidden % 2:
            raise InputError(f"decoder=complex needs an even width, not hidden={self.hidden}")
        if self.aggregate == "rgcn" and self.block_size:
            if self.decoder == "none" and self.hidden_blocks + self.input_linear < 2:
                raise InputError(f"block_size={self.block_size} needs {SQUARE.what}")
            if self.hidden % self.block_size:
                raise InputError(f"block_size={self.block_size} must divide hidden={self.hidden}")
        if self.residual == "initial" and self.transform and self.layers + self.input_linear < 2:
            raise InputError("residual=initial needs layers=2 or more, or input_linear=true")
        if not self.transform and self.residual not in ("none", "initial"):
            raise InputError("with transform=false, residual must be none or initial")
        if self.norm_position == "before_aggregation" and self.component("aggregate").widths == 2:
            raise InputError(
                f"norm_position=before_aggregation cannot reach inside aggregate={self.aggregate}"
            )

    @model_serializer
    def _serialize(self) -> dict[str, Any]:
        return self.settings()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self.settings() == other.settings()

    def __hash__(self) -> int:
        return hash(frozenset(self.settings().items()))

    def __repr__(self) -> str:
        changes = self.changes_from(Spec())
        return f"Spec({', '.join(f'{key}={value!r}' for key, value in changes.items())})"

    __str__ = __repr__


def canonical_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings under their standard spellings. An unknown key is an error."""
    renamed = {}
    for typed, value in settings.items():
        key = _SPELLINGS.get(typed, typed.replace("-", "_"))
        if key not in _DEFAULTS and not owners(key):
            registered = (c.options for family in COMPONENTS.values() for c in family.values())
            raise unknown("key", typed, [*_DEFAULTS, *(o for c in registered for o in c)])
        if key in renamed:
            raise InputError(f"{key} is given twice")
        renamed[key] = value
    return renamed


def choices(key: str) -> list[str]:
    """Return the words that a key accepts."""
    if key in COMPONENTS:
        return list(COMPONENTS[key])
    annotation = Keys.model_fields[key].annotation
    nested = [
        inner for part in get_args(annotation) if get_origin(part) for inner in get_args(part)
    ]
    return [word for word in (*get_args(annotation), *nested) if isinstance(word, str)]


def _parse_like(default: Any, key: str, value: Any) -> Any:
    try:
        return TypeAdapter(type(default)).validate_python(value)
    except ValidationError as error:
        raise explained(error, key, format_value) from None
