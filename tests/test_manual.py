import re
from pathlib import Path

import pytest
from helpers import EXAMPLES

ROOT = EXAMPLES.parent


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/layers.md", "docs/predicting.md", "docs/temporal-graphs.md"]
)
def test_its_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (block,) = python_blocks(page)
    names = {}
    exec(block, names)
    assert len(names.get("scores", names.get("h"))) > 0


def test_the_worked_examples_are_the_files_that_the_tests_run():
    files = [(EXAMPLES / name).read_text() for name in ("my_layer.py", "my_model.py")]
    for block, file in zip(python_blocks("docs/extending.md"), files, strict=True):
        assert file.endswith(block)


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / Path(target)).exists(), (page, target)
