"""Writing a stored study's page, tables and figures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from gcnlab.api.overwriting import is_input, is_report_file, require_replaceable
from gcnlab.errors import InputError, refuse
from gcnlab.files import atomic_path
from gcnlab.report import exports
from gcnlab.report.across import exports as across_exports
from gcnlab.report.across import page as across_page
from gcnlab.report.exports import Columns
from gcnlab.report.page import Page
from gcnlab.report.stored import Stored
from gcnlab.spec.plan import read_plan
from gcnlab.store import StudyFolder
from gcnlab.store.multi_folder import MultiFolder
from gcnlab.store.multi_results import MultiResults

_PAGE = "report.html"
_NO_FOLDER = 'this study is in a temporary folder; give a path, such as "report.html"'


@dataclass(frozen=True)
class _Contents:
    """How to make each of a report's files. Only those that are wanted get made."""

    page: Callable[[Path], str]  # takes the file that it is for
    figures: Callable[[], dict[str, str]]
    tables: dict[str, Callable[[], str]]  # by suffix
    effects: Callable[[], str] | None  # as CSV, which holds only one table in a file


def write_report(folder: StudyFolder) -> Path:
    """Write report.html into the study's own folder."""
    return export(folder, folder.report_path, overwrite=True)[0]


def export(
    folder: StudyFolder,
    out: str | Path | None = None,
    overwrite: bool = False,
    columns: Columns = None,
) -> list[Path]:
    """Write one file in the format that its suffix names, or every format if `out` is a folder."""
    if out is None and folder.temporary:
        raise InputError(_NO_FOLDER)
    stored = Stored(folder)
    results = stored.results
    page = cache(lambda: Page(stored))
    contents = _Contents(
        page=lambda _: page().html(),
        figures=lambda: page().svgs(),
        tables={
            ".md": lambda: exports.as_markdown(results, columns),
            ".tex": lambda: exports.as_latex(results, columns),
            ".csv": lambda: exports.as_csv(results, columns),
        },
        effects=(lambda: exports.effects_as_csv(results)) if results.effects else None,
    )
    texts = _texts(contents, folder.path if out is None else out, columns)
    _refuse_inputs(texts, folder, stored.plan.data or {})
    return _write(texts, overwrite)


def write_multi_report(results: MultiResults, folder: MultiFolder) -> Path:
    return export_multi(results, folder, folder.report_path, overwrite=True)[0]


def export_multi(
    results: MultiResults,
    folder: MultiFolder | None,
    out: str | Path | None = None,
    overwrite: bool = False,
    columns: Columns = None,
) -> list[Path]:
    """Do what `export` does, for a study of several data sets."""
    home = folder.path if folder else None
    if (target := home if out is None else out) is None:
        raise InputError(_NO_FOLDER)

    def page(file: Path) -> str:
        """Links to the data sets' own pages work only from the study's folder."""
        is_home = home is not None and file.parent.resolve() == home.resolve()
        return across_page.as_page(results, linked=is_home)

    contents = _Contents(
        page=page,
        figures=dict,
        tables={
            ".md": lambda: across_exports.as_markdown(results, columns),
            ".tex": lambda: across_exports.as_latex(results, columns),
            ".csv": lambda: across_exports.as_csv(results, columns),
        },
        effects=(lambda: across_exports.effects_as_csv(results)) if results.effects else None,
    )
    texts = _texts(contents, target, columns)
    if folder:
        for own in (folder.part(part.folder) for part in results.data_sets):
            _refuse_inputs(texts, own, _data_options(own))
    return _write(texts, overwrite)


def _texts(contents: _Contents, out: str | Path, columns: Columns) -> dict[Path, str]:
    """Make the files that `out` asks for."""
    path = Path(out).expanduser()
    suffix = path.suffix.lower()
    if path.is_dir() or not suffix or str(out).endswith(("/", "\\")):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; name a folder, or a file with a known suffix")
        texts = {path / _PAGE: contents.page(path / _PAGE)}
        for end in contents.tables:
            texts |= _table_texts(contents, path / f"table{end}")
        return texts | {path / "figures" / name: svg for name, svg in contents.figures().items()}
    if suffix == ".html":
        because = "the page has every column; it is for md, tex and csv files"
        refuse({"columns": columns}, because, as_flags=True)
        return {path: contents.page(path)}
    if suffix in contents.tables:
        return _table_texts(contents, path)
    raise InputError(
        f"cannot write {path}: end its name in .html, {', '.join(contents.tables)}, "
        "or name a folder, which also gets the figures as SVG"
    )


def _table_texts(contents: _Contents, file: Path) -> dict[Path, str]:
    suffix = file.suffix.lower()
    texts = {file: contents.tables[suffix]()}
    if suffix == ".csv" and contents.effects:
        texts[file.with_stem(f"{file.stem}-effects")] = contents.effects()
    return texts


def _data_options(folder: StudyFolder) -> dict[str, Any]:
    try:
        return read_plan(folder.plan_path, needs_data=False).data or {}
    except InputError:  # users edit this file, and the report can do without it
        return {}


def _refuse_inputs(files: Iterable[Path], folder: StudyFolder, data: dict[str, Any]) -> None:
    home = folder.path.resolve()
    inputs = ["runs.csv", "trials.csv", *data.values()]  # logs and data may be CSV files too
    for file in filter(Path.exists, files):
        if is_input(file, inputs, home) or file.resolve().is_relative_to(home / "runs"):
            raise InputError(f"{file} belongs to the study or its data; it will not be overwritten")


def _write(texts: dict[Path, str], overwrite: bool) -> list[Path]:
    if not overwrite:
        for file, text in texts.items():
            require_replaceable(file, partial(is_report_file, new_text=text), "report")
    for file, text in texts.items():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(file) as unfinished:
                unfinished.write_text(text, encoding="utf-8", newline="")
        except OSError as error:
            raise InputError(f"cannot write {file}: {error.strerror}") from None
    return list(texts)
