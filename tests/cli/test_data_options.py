import pytest
from typer.testing import CliRunner

from gcnlab.cli.app import app
from gcnlab.errors import InputError


@pytest.mark.parametrize("flag", ["--nodes", "--edges", "--weight", "--split", "--split-seed"])
def test_a_repeated_option_drops_no_value(flag):
    with pytest.raises(InputError, match=f"{flag} was given more than once"):
        CliRunner().invoke(app, ["check", flag, "1", flag, "2"], catch_exceptions=False)


def test_the_same_value_twice_is_one_value(tmp_path):
    (tmp_path / "e.csv").write_text("source,target\na,b\nb,c\n")
    edges = ["--edges", str(tmp_path / "e.csv")]
    assert "3 nodes, 2 edges" in CliRunner().invoke(app, ["check", *edges, *edges]).output
