"""A temporary duckdb database that downloads no extensions and leaves no files behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from gcnlab.hardware import usable_cores

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

type Connection = DuckDBPyConnection  # lazy, so annotating with it does not import duckdb


@dataclass(frozen=True)
class Database:
    sql: Connection
    scratch: Path


@contextmanager
def database() -> Iterator[Database]:
    import duckdb

    with TemporaryDirectory(prefix="gcnlab-") as scratch:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "threads": usable_cores(),
            "temp_directory": str(Path(scratch) / "spill"),  # the default is the working folder
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")  # it prints to stdout
            yield Database(connection, Path(scratch))


def literal_path(path: Path) -> str:
    """Spell `path` so that duckdb takes it for neither a glob pattern nor a URL."""
    return escape(str(path.resolve()))


def reason(error: Exception) -> str:
    """Return the first line of a library's error message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
