"""Published settings, by name."""

import tomllib
from pathlib import Path
from typing import Any

from gcnlab.errors import InputError, unknown
from gcnlab.spec.spec import Spec


def _read(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8"))


_HERE = Path(__file__).parent
PAPERS = {file.stem: _read(file) for file in sorted(_HERE.glob("papers/*.toml"))}
PRESETS: dict[str, dict[str, Any]] = PAPERS | _read(_HERE / "presets.toml")


def preset(name: str, data: str | None = None) -> Spec:
    """Return the `Spec` of a published model.

    Args:
        name: A preset that `gcnlab keys` lists. For a paper that tunes by data set, a name such
            as `"chen2020/pubmed"` picks one of its settings.
        data: The data set whose setting a bare name picks. The default is the paper's first.

    >>> gcnlab.preset("chen2020", "pubmed").layers
    16
    """
    paper, _, tuned_for = name.lower().partition("/")
    if paper not in PRESETS:
        raise unknown("preset", paper, PRESETS)
    by_data = PRESETS[paper].get("data", {})
    if tuned_for and not by_data:
        raise InputError(f"preset {paper} is the same for every data set; leave out /{tuned_for}")
    if tuned_for and tuned_for not in by_data:
        raise unknown("preset", name, (f"{paper}/{known}" for known in by_data))
    own = by_data.get(tuned_for or str(data).lower(), next(iter(by_data.values()), {}))
    return Spec(**PRESETS[paper]["spec"] | own)
