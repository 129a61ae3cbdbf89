"""A model and its training, as one frozen value."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, Self, get_args, get_origin

from pydantic import TypeAdapter, ValidationError, model_serializer

from gcnlab.errors import InputError, unknown
from gcnlab.spec.components import COMPONENTS, Component, owners
from gcnlab.spec.keys import SQUARE, Keys, Needs
from gcnlab.spec.text import format_value
from gcnlab.validation import explained

_SPELLINGS = {"lambda": "lambda_"}  # a Python keyword
# Keys of the block itself; a registered module's argument of the same name is not exposed.
_BLOCK_KEYS = frozenset(key for key in Keys.model_fields if not owners(key)) - {"alpha"}
_BLOCK_KEYS |= frozenset(dir(Keys)) | {"but", "component", "resolved", "settings"}
_OPTIONAL_KEYS = [key for key, field in Keys.model_fields.items() if field.default is None]


class Spec(Keys):
    """`Spec(layers=3, residual="add")`. Every key given either acts or is refused."""

    def __init__(self, **settings: Any) -> None:
        typed = canonical_keys(settings)
        self._validate(typed)
        self.require_acting(typed)

    @classmethod
    def require_valid(cls, changes: Mapping[str, Any]) -> None:
        """Checks names and ranges, which do not depend on the spec that is to be changed."""
        object.__new__(cls)._validate(canonical_keys(changes))

    def but(self, **changes: Any) -> Self:
        """A copy with these changes. Inherited keys that no longer act are dropped."""
        changed = self.where_acting(**changes)
        changed.require_acting(canonical_keys(changes))
        return changed

    def where_acting(self, **changes: Any) -> Self:
        """As `but`, except that a change which would not act is left out."""
        typed, inherited = canonical_keys(changes), self.settings()
        for option in self._replaced_options(typed):
            inherited.pop(option, None)
        spec, settings = object.__new__(type(self)), inherited | typed
        while True:  # dropping one key can idle or wake another
            spec._validate(settings)
            idle = [key for key in settings if spec.why_idle(key)]
            if not idle:
                spec._check_combination()
                return spec
            for key in ["transform"] if "transform" in idle else idle:
                del settings[key]

    def settings(self) -> dict[str, Any]:
        """Every key that acts. `Spec(**spec.settings())` is the same spec."""
        return {key: value for key, value in self if value is not None and not self.why_idle(key)}

    def resolved(self) -> Self:
        """With the norm's position spelled out, as it is built and stored."""
        if self.norm_position or self.norm == "none":
            return self
        adaptive = self.norm in ("neighborhood", "frozen", "window")
        early = adaptive and self.component("aggregate").widths < 2
        return self.but(norm_position="before_aggregation" if early else "after_skip")

    def changes_from(self, other: "Spec") -> dict[str, Any]:
        """The fewest changes that make `other` into this spec."""
        replaced = {
            key: name for key in COMPONENTS if (name := getattr(self, key)) != getattr(other, key)
        }
        theirs = dict(other) | other._replaced_options(replaced)
        return {k: value for k, value in self if theirs.get(k) != value and not self.why_idle(k)}

    def _replaced_options(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that a registered component's options take as it comes or goes."""
        defaults: dict[str, Any] = {}
        for key, family in COMPONENTS.items():
            if typed.get(key, getattr(self, key)) != getattr(self, key):
                for option in self.component(key).defaults:
                    defaults[option] = getattr(Keys.model_fields.get(option), "default", None)
                defaults |= family.get(str(typed[key]), Component()).defaults
        return {option: value for option, value in defaults.items() if option not in _BLOCK_KEYS}

    def component(self, key: str) -> Component:
        return COMPONENTS[key][getattr(self, key)]

    def options_of(self, key: str) -> dict[str, Any]:
        """The values of the options that the aggregator or the norm declares."""
        names = self.component(key).options
        return {name: getattr(self, name) for name in names if name not in _BLOCK_KEYS}

    def why_idle(self, key: str) -> str | None:
        """What this key needs in order to act, or None if it acts."""
        if key not in _BLOCK_KEYS:
            if any(key in self.component(family).defaults for family in COMPONENTS):
                return None
            declared = any(key in self.component(family).options for family in COMPONENTS)
            if not declared and key != "alpha":
                return " or ".join(owners(key))
        for need in type(self).model_fields[key].metadata:
            if isinstance(need, Needs) and not need.holds(self):
                return need.what
        return None

    def require_acting(self, typed: Mapping[str, Any]) -> None:
        for key, value in typed.items():
            if value is not None and (need := self.why_idle(key)):
                raise InputError(
                    f"{key}={format_value(value)} would change nothing: it needs {need}"
                )
        self._check_combination()

    def _validate(self, settings: Mapping[str, Any]) -> None:
        values = dict(settings)
        for key in _OPTIONAL_KEYS:
            if values.get(key) == "none":  # how None is typed, and written in TOML
                values[key] = None
        for key, family in COMPONENTS.items():
            name = values[key] = values.get(key, Keys.model_fields[key].default) or "none"
            if not isinstance(name, str) or name not in family:
                raise unknown(key, name, family)
            for option, default in family[name].defaults.items():
                if option not in _BLOCK_KEYS:
                    values[option] = _like(default, option, values.get(option, default))
        try:
            Keys.__init__(self, **values)
        except ValidationError as error:
            raise explained(error, show=format_value) from None

    def _check_combination(self) -> None:
        parts = {f"{key}={getattr(self, key)}": {*self.options_of(key)} for key in COMPONENTS}
        parts["residual=initial"] = {"alpha"} if self.residual == "initial" else set()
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
    """The settings under their proper names; an unknown key is an error."""
    renamed = {}
    for typed, value in settings.items():
        key = _SPELLINGS.get(typed, typed.replace("-", "_"))
        if key not in Keys.model_fields and (key in _BLOCK_KEYS or not owners(key)):
            registered = (c.options for family in COMPONENTS.values() for c in family.values())
            raise unknown("key", typed, [*Keys.model_fields, *(o for c in registered for o in c)])
        if key in renamed:
            raise InputError(f"{key} is given twice")
        renamed[key] = value
    return renamed


def choices(key: str) -> list[str]:
    """The words that a key accepts."""
    if key in COMPONENTS:
        return list(COMPONENTS[key])
    annotation = Keys.model_fields[key].annotation
    nested = [
        inner for part in get_args(annotation) if get_origin(part) for inner in get_args(part)
    ]
    return [word for word in (*get_args(annotation), *nested) if isinstance(word, str)]


def _like(default: Any, key: str, value: Any) -> Any:
    try:
        return TypeAdapter(type(default)).validate_python(value)
    except ValidationError as error:
        raise explained(error, key, format_value) from None
