"""Writing a stored study's page, tables and figures."""

from pathlib import Path

from gcnlab.api.overwriting import is_input, is_report_file, require_replaceable
from gcnlab.errors import InputError
from gcnlab.files import atomic_path
from gcnlab.report.exports import as_csv, as_latex, as_markdown
from gcnlab.report.page import Page
from gcnlab.report.stored import Stored
from gcnlab.store import StudyFolder

_TABLES = {".md": as_markdown, ".tex": as_latex, ".csv": as_csv}


def write_report(folder: StudyFolder) -> Path:
    """Write report.html into the study's own folder."""
    return export(folder, folder.report_path, overwrite=True)[0]


def export(
    folder: StudyFolder, out: str | Path | None = None, overwrite: bool = False
) -> list[Path]:
    """Write one file in the format that its suffix names, or every format if `out` is a folder."""
    if out is None and folder.temporary:
        raise InputError('this study is in a temporary folder; give a path, such as "report.html"')
    stored = Stored(folder)
    path = folder.path if out is None else Path(out).expanduser()
    suffix = path.suffix.lower()
    if path.is_dir() or not suffix or str(out).endswith(("/", "\\")):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; name a folder, or a file with a known suffix")
        page = Page(stored)
        texts = {path / folder.report_path.name: page.html()}
        texts |= {path / f"table{end}": write(stored.results) for end, write in _TABLES.items()}
        texts |= {path / "figures" / name: svg for name, svg in page.svgs().items()}
    elif suffix == ".html":
        texts = {path: Page(stored).html()}
    elif suffix in _TABLES:
        texts = {path: _TABLES[suffix](stored.results)}
    else:
        raise InputError(
            f"cannot write {path}: end its name in .html, {', '.join(_TABLES)}, "
            "or name a folder, which also gets the figures as SVG"
        )
    home = folder.path.resolve()
    inputs = ["runs.csv", *(stored.plan.data or {}).values()]  # logs and data may be CSV files too
    for file in filter(Path.exists, texts):
        if is_input(file, inputs, home) or file.resolve().is_relative_to(home / "runs"):
            raise InputError(f"{file} belongs to the study or its data; it will not be overwritten")
        if not overwrite:
            require_replaceable(file, is_report_file, "report")
    for file, text in texts.items():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(file) as partial:
                partial.write_text(text, encoding="utf-8", newline="")
        except OSError as error:
            raise InputError(f"cannot write {file}: {error.strerror}") from None
    return list(texts)
