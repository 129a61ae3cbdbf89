"""The settings that tuning may try. Each kind of problem has a `Space` of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gcnlab.spec import Spec

# Takes a name and its values, and picks one. Numbers are in order, which a sampler can use.
Pick = Callable[[str, Sequence[Any]], Any]
# Each family of models: what it fixes, and what it searches.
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
        """The families that fix no key against a value that the user holds."""
        return [
            name
            for name, (fixed, _) in self.families.items()
            if all(getattr(base, key) == fixed[key] for key in fixed.keys() & held.keys())
        ]

    def draw(self, family: str, pick: Pick, base: Spec, held: Mapping[str, Any]) -> Spec:
        """A point of the space, as changes to `base`. Keys that the user holds stay as they are."""
        searched = self.searched(family).items()
        drawn = {key: pick(key, values) for key, values in searched if key not in held}
        spec = base.where_acting(**self.families[family][0] | drawn)
        spec.require_acting(held)
        return spec

    def starting_points(self, base: Spec) -> list[tuple[str, dict[str, Any]]]:
        """For each, its family and the value of every key that `draw` will ask for."""
        return [
            (family, {key: changes.get(key, getattr(base, key)) for key in self.searched(family)})
            for family, changes in self.starts
        ]
