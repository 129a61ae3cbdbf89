"""A stored file that has changed is found, computed again and never passed on."""

import json
import shutil

import pytest
from helpers import quick_study, scores

import gcnlab
from gcnlab import InputError


def change_a_digit(file):
    """The last one, so that the file still parses."""
    content = bytearray(file.read_bytes())
    if file.suffix == ".safetensors":
        content[-3] ^= 1
    elif file.suffix == ".json":
        content[content.index(b'"test_score": 0.') + 16] ^= 1
    else:
        content[max(content.rfind(digit) for digit in b"0123456789")] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "name", ["weights.safetensors", "items.safetensors", "curves.csv", "test.csv", "run.json"]
)
def test_a_changed_run_is_refused_reported_and_computed_again(tmp_path, name):
    study = quick_study(out=tmp_path / "s")
    expected = study.best().predict("generated:nodes=300,features=8,classes=3")
    change_a_digit(study.path / "runs" / study["baseline"].runs[1] / name)
    with pytest.raises(InputError, match="damaged; redo it"):
        gcnlab.open_study(study.path).best()
    assert "The files of 1 run are damaged" in study.report()[0].read_text(encoding="utf-8")

    again = quick_study(out=tmp_path / "s")
    assert scores(again) == scores(study)
    assert again.best().predict("generated:nodes=300,features=8,classes=3").equals(expected)
    assert "damaged" not in again.folder.report_path.read_text(encoding="utf-8")


def test_another_runs_files_are_not_taken_for_this_one(tmp_path):
    study = quick_study(out=tmp_path / "s")
    first, second = (study.path / "runs" / key for key in study["baseline"].runs)
    shutil.copytree(first, second, dirs_exist_ok=True)
    with pytest.raises(InputError, match="damaged"):
        study.best()


def test_changed_results_are_refused_and_rebuilt(tmp_path):
    study = quick_study(out=tmp_path / "s")
    file = study.path / "study.json"
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored, indent=2))
    assert scores(gcnlab.open_study(study.path)) == scores(study)
    stored["results"]["variants"][0]["mean"] = 0.99
    file.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged; rebuild it"):
        gcnlab.open_study(study.path)
    assert quick_study(out=tmp_path / "s")["baseline"].mean == study["baseline"].mean
