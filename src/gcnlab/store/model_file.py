"""The model file: safetensors, with everything else as JSON in its header. No pickle."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from gcnlab.errors import InputError
from gcnlab.files import atomic_path
from gcnlab.store.run import Arrays, serialized

FORMAT = 2


class Description(BaseModel):
    """Everything in a model file but its arrays."""

    method: str = "network"
    spec: dict[str, Any]  # the method's settings
    recipe: dict[str, Any]
    in_channels: int
    temperature: float
    label_centre: float
    label_scale: float
    probe: list[float] | None = None  # its scores on a fixed graph, to detect a changed plugin
    code: str | None = None  # the hash of a plugin method's source, likewise
    origin: dict[str, Any]  # the data, variant, run and scores that it came from


def _checksum(description: str, weights: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(weights):
        digest.update(name.encode() + weights[name].tobytes())
    return digest.hexdigest()


def write_model(path: Path, description: Description, weights: Arrays) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the model file to write")
    if path.exists() and path.stat().st_size and not _starts_as_model(path):
        raise InputError(f"{path} exists and is not a gcnlab model, so it will not be overwritten")
    text = json.dumps(description.model_dump())
    header = {"gcnlab_format": str(FORMAT), "model": text, "sha256": _checksum(text, weights)}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as partial:
        partial.write_bytes(serialized(weights, header))


def _starts_as_model(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return "gcnlab_format" in (file.metadata() or {})
    except SafetensorError:
        return path.suffix == ".gcnlab"  # a damaged one may be replaced


def read_model(path: Path) -> tuple[Description, Arrays]:
    if path.is_dir():
        raise InputError(f"{path} is a folder; make a model file of it: gcnlab export {path}")
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if not header.get("gcnlab_format", "").isdecimal():
                raise InputError(f"{path} is a safetensors file, but not a gcnlab model")
            if int(header["gcnlab_format"]) > FORMAT:
                raise InputError(
                    f"{path} has format {header['gcnlab_format']}, from a newer gcnlab; "
                    f"this one reads up to {FORMAT}, so upgrade it"
                )
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError:
        raise InputError(f"{path} is truncated, or is not a gcnlab model file") from None
    text = header.get("model", "")
    try:
        if header.get("sha256") == _checksum(text, weights):
            return Description.model_validate_json(text), weights
    except ValidationError:
        pass
    raise InputError(f"{path} is damaged: its content does not match its checksum")
