"""The settings that tuning may try. Each kind of problem has a `Space` of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gcnlab.spec import Spec

# Picks one of a key's values. Numbers come sorted, so that a sampler can use their order.
Pick = Callable[[str, Sequence[Any]], Any]
# For each family of models: the keys that it fixes, and the values that it searches.
Families = dict[str, tuple[dict[str, Any], dict[str, Sequence[Any]]]]

OPTIONS: dict[str, Sequence[Any]] = {
    "temperature": (0.1, 0.2, 0.5, 1.0, 2.0),
    "beta": (0.1, 0.4, 0.8, 1.5),
    "alpha": (0.05, 0.1, 0.15, 0.2, 0.3, 0.5),
}


@dataclass(frozen=True)
class Space:
    training: Mapping[str, Sequence[Any]]  # what `compare --tune` tries for every variant
    shared: Mapping[str, Sequence[Any]]  # what `tune` searches besides, in every family
    families: Families
    starts: Sequence[tuple[str, dict[str, Any]]]  # a family, and changes to the baseline

    def searched(self, family: str) -> dict[str, Sequence[Any]]:
        return {**self.training, **self.shared, **self.families[family][1]}

    def suitable_families(self, base: Spec, held: Mapping[str, Any]) -> list[str]:
        """Return the families that agree with the keys that the user has set (`held`)."""
        return [
            name
            for name, (fixed, _) in self.families.items()
            if all(getattr(base, key) == fixed[key] for key in fixed.keys() & held.keys())
        ]

    def draw(self, family: str, pick: Pick, base: Spec, held: Mapping[str, Any]) -> Spec:
        """Return `base` with a value picked for each searched key that is not `held`."""
        searched = self.searched(family).items()
        drawn = {key: pick(key, values) for key, values in searched if key not in held}
        spec = base.where_acting(**self.families[family][0] | drawn)
        spec.require_acting(held)
        return spec

    def starting_points(self, base: Spec) -> list[tuple[str, dict[str, Any]]]:
        """Return the family of each first trial, and its value for every searched key."""
        return [
            (family, {key: changes.get(key, getattr(base, key)) for key in self.searched(family)})
            for family, changes in self.starts
        ]
