"""The options of `load`. This module imports nothing heavy."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from gcnlab.errors import refuse

LABEL_KINDS = ("binary", "multiclass", "multilabel", "numeric")

_TASK_SPELLINGS = {"regression": "numeric", "classification": "multiclass", "links": "link"}


class LoadOptions(BaseModel):
    """The options of `load`. A column is a name or a position: 1 is the first, -1 the last."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    data: Any = None
    nodes: Any = None
    edges: Any = None
    label: Any = None
    id: str | int | None = None
    source: str | int | None = None
    target: str | int | None = None
    weight: bool | str | int | None = None
    relation: bool | str | int | None = None
    features: Any = None
    directed: bool = False
    bipartite: bool | None = None
    unlabelled: Any = None
    task: str | None = None
    roles: dict[str, str] | None = None
    split: Any = None
    group: str | int | None = None
    split_seed: int = Field(default=0, ge=0)
    time: str | int | None = None
    scored_later: bool = False
    inductive: bool = False
    encoding: str | None = None
    header: bool | None = None
    row_order: Literal["table", "id"] | None = None

    @field_validator("data", "nodes", "edges", "label", "features", "split", "time", mode="before")
    @classmethod
    def _paths_as_text(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and any(isinstance(v, os.PathLike) for v in value):
            return [cls._paths_as_text(item) for item in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @field_validator("label", "features", mode="before")
    @classmethod
    def _names_as_list(cls, value: Any) -> Any:
        """Turn a pandas index, such as `frame.columns[2:]`, into a list."""
        return value.tolist() if hasattr(value, "get_indexer") else value

    @field_validator("weight", "relation")
    @classmethod
    def _false_is_none(cls, value: Any) -> Any:
        return None if value is False else value

    @field_validator("task", mode="before")
    @classmethod
    def _plain_task(cls, value: Any) -> Any:
        if value is None:
            return None
        plain = str(value).lower().replace("-", "").replace("_", "")
        return _TASK_SPELLINGS.get(plain, plain)

    def given(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        found = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if value is not None and (field.default is None or value != field.default):
                found[name] = value
        return found

    def storable(self, decisions: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the given and inferred options for TOML, or None if data came from memory."""
        options = {k: v for k, v in (self.given() | dict(decisions)).items() if v is not None}
        for key, value in options.items():
            if isinstance(value, list | tuple) and key in ("label", "features", "unlabelled"):
                if not all(isinstance(item, str) for item in value):
                    return None
            elif not isinstance(value, str | int) and key != "roles":
                return None
        return {key: options[key] for key in type(self).model_fields if key in options}

    def refuse(self, *names: str, because: str) -> None:
        """Raise if any of these options was given."""
        given = {name: value for name, value in self.given().items() if name in names}
        refuse(given, because, as_flags=True)
