import sys

import typer

from gcnlab.cli import diagnosis, inspection, models, reporting, reproduction, studies
from gcnlab.errors import InputError

app = typer.Typer(
    help="Which change to a GCN helps on your graph, is that noise, and can you have the model?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    inspection.check,
    studies.compare,
    studies.tune,
    diagnosis.diagnose,
    studies.show,
    reporting.report,
    models.export,
    models.predict,
    reproduction.reproduce,
    inspection.keys,
):
    app.command()(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("gcnlab"))
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    """Exits with 2 on bad input, 1 when the machine or every run fails, and 130 on Ctrl-C."""
    try:
        app(prog_name="gcnlab")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        wrong_path = isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError)
        _fail(f"{error.strerror or error}{where}", 2 if wrong_path else 1)
    except MemoryError:
        _fail("out of memory", 1)


def _fail(message: str, status: int) -> None:
    print(f"gcnlab: {message}", file=sys.stderr)
    sys.exit(status)
