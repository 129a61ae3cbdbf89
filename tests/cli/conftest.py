import shlex
import sys

import pytest

from gcnlab.cli import main


@pytest.fixture
def gcnlab(monkeypatch, capsys, tmp_path):
    """Runs a command line in an empty folder, and gives its stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["gcnlab", *shlex.split(command)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run
