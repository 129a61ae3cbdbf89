"""The keys of a `Spec` and the presets, as `gcnlab keys` prints them."""

from textwrap import fill

from gcnlab.spec import PRESETS, Spec
from gcnlab.spec.components import COMPONENTS, describe_owners
from gcnlab.spec.keys import Needs
from gcnlab.spec.spec import choices
from gcnlab.spec.text import format_value


def key_rows() -> list[tuple[str, str, str, str]]:
    """List each key with its default, its meaning and what it needs."""
    rows = []
    for key, field in Spec.model_fields.items():
        meaning = field.description or ""
        if words := choices(key):
            meaning += f" One of {', '.join(words)}."
        needs = [owners] if (owners := describe_owners(key)) else []
        needs += [need.what for need in field.metadata if isinstance(need, Needs)]
        rows.append((key, format_value(field.default), meaning, "; ".join(needs)))
    for family in COMPONENTS.values():
        for component in family.values():
            for key, default in component.defaults.items():
                if key not in Spec.model_fields:
                    rows.append((key, format_value(default), "Yours.", describe_owners(key)))
    return rows


def preset_rows() -> list[tuple[str, str]]:
    return [
        (name, preset["about"] + (f"; for {', '.join(preset['data'])}" if "data" in preset else ""))
        for name, preset in PRESETS.items()
    ]


def keys_as_text() -> str:
    def entry(name: str, text: str) -> str:
        return fill(text, 100, initial_indent=f"  {name:<36} ", subsequent_indent=" " * 39)

    lines = ["Keys, with their defaults:"]
    for key, default, meaning, needs in key_rows():
        lines.append(entry(f"{key}={default}", meaning + (f" Needs {needs}." if needs else "")))
    return "\n".join([*lines, "", "Presets:", *(entry(*preset) for preset in preset_rows())])
