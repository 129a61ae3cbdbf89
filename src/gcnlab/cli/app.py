import sys

import typer

import gcnlab
from gcnlab.cli import diagnosis, inspection, models, reproduction, studies
from gcnlab.errors import InputError

app = typer.Typer(
    help="Find out which change to a GCN helps on your graph, and export the best model.",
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
    studies.report,
    models.export,
    models.predict,
    reproduction.reproduce,
    inspection.keys,
):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        print(gcnlab.__version__)
        raise typer.Exit


def main() -> None:
    """Run the CLI. It exits 2 on bad input, 1 if the machine or every run fails, 130 on Ctrl-C."""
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
