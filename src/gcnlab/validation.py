"""Turning pydantic's validation reports into one-line errors."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from gcnlab.errors import InputError, unknown


def validated[Model: BaseModel](model: type[Model], values: Mapping[str, Any], what: str) -> Model:
    """Return `model(**values)`, or raise an `InputError` that calls an unknown key a `what`."""
    for key in values:
        if key not in model.model_fields:
            raise unknown(what, key, model.model_fields)
    try:
        return model(**values)
    except ValidationError as error:
        raise explained(error) from None


def explained(
    error: ValidationError, key: str = "", show: Callable[[Any], str] = repr
) -> InputError:
    """Describe the first invalid value in `error`, which `show` formats.

    `key` names the value if it was validated alone, and not as a field of a model.
    """
    first = error.errors()[0]
    if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
        return cause
    path, value, problems = first["loc"], first["input"], [first]
    if first["type"] == "missing":
        return InputError(f"{'.'.join(map(str, path))} is missing")
    # A union reports one problem for each of its types, with the type's name last in the path.
    siblings = [p for p in error.errors() if p["loc"][:-1] == path[:-1] and p["input"] is value]
    if len(path) > 1 and len(siblings) > 1:
        path, problems = path[:-1], siblings
    name = ".".join(map(str, path)) or key
    expected = " ".join(p["ctx"]["expected"] for p in problems if p["type"] == "literal_error")
    if expected and problems[-1]["type"] in ("literal_error", "float_parsing"):
        what = re.sub(r"s\.\d+$", "", name)  # `controls.0` is a control
        return unknown(what, value, re.findall(r"'([^']*)'", expected))
    shown = " ".join(show(value).split())[:60]
    reason = problems[-1]["msg"].replace("Input", "it").split(", unable")[0]
    return InputError(f"{name}={shown}: {reason}")
