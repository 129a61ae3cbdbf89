"""The wheel works by itself, away from the checkout."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution, packages_distributions
from pathlib import Path

import pandas as pd
import pytest
from helpers import user_tables
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LEFTOVERS = shutil.ignore_patterns("__pycache__", "*.egg-info")
# All in one process, since importing torch costs more than the commands do.
COMMANDS = """
import sys
from importlib.metadata import distribution

(script,) = distribution("gcnlab").entry_points.select(group="console_scripts", name="gcnlab")
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        script.load()()
    except SystemExit as stopped:
        assert stopped.code == 0, line
print(sys.modules["gcnlab"].__file__)
"""


def python(*arguments, folder, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, since a build leaves files behind and packs those of earlier builds."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "src", folder / "src", ignore=LEFTOVERS)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def unpacked(source, tmp_path_factory):
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", folder=source)
    (wheel,) = source.glob("dist/*.whl")
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def test_the_wheel_holds_every_file_of_the_package_and_the_licence(source, unpacked):
    packed = {path for path in files_in(unpacked / "gcnlab") if "__pycache__" not in path.parts}
    assert packed == files_in(source / "src/gcnlab")
    needed = ["py.typed", "spec/papers/kipf2017.toml", "report/templates/page.html"]
    assert {*map(Path, needed)} <= packed
    (licence,) = unpacked.glob("*.dist-info/licenses/LICENSE")
    assert licence.read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_every_imported_library_is_a_declared_dependency(unpacked):
    imported = set()
    for file in unpacked.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    # Triton comes with the CUDA builds of torch, which choose its version.
    libraries = imported - sys.stdlib_module_names - {"gcnlab", "triton"}
    required = map(Requirement, Distribution.at(next(unpacked.glob("*.dist-info"))).requires)
    declared = {canonicalize_name(one.name) for one in required if one.marker is None}
    providers = packages_distributions()
    assert "torch" in libraries
    for library in libraries:
        assert declared & {*map(canonicalize_name, providers.get(library, ()))}, library


def test_a_study_an_export_and_a_prediction_from_the_wheel(unpacked, tmp_path):
    users, follows = user_tables()
    users.to_csv(tmp_path / "users.csv", index=False)
    follows.to_csv(tmp_path / "follows.csv", index=False)
    data = "--nodes users.csv --edges follows.csv"
    tiny = "--set hidden=8,epochs=1 --try lr=0.1 --runs 1 --no-controls --jobs 1 --device cpu"
    commands = [
        f"compare {data} --label plan {tiny} --out study",
        "export study --out plan.gcnlab",
        f"predict plan.gcnlab {data} --out scores.csv",
    ]
    kernels = tmp_path / "kernels"
    places = {"PYTHONPATH": str(unpacked), "NUMBA_CACHE_DIR": str(kernels)}
    printed = python("-c", COMMANDS, *commands, folder=tmp_path, **places)
    assert Path(printed.splitlines()[-1]) == unpacked / "gcnlab/__init__.py"
    assert "lr=0.1" in (tmp_path / "study/report.html").read_text(encoding="utf-8")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert sorted(scores["user"]) == sorted(users["user"])
    assert scores.filter(like="probability_").sum(axis=1).tolist() == pytest.approx(
        [1] * len(users)
    )
    assert any(kernels.rglob("*.nbc"))


def test_kernels_run_where_no_folder_can_cache_them(tmp_path):
    """Numba is told to look only beside IPython's cells, and so finds no place."""
    code = "import gcnlab; print(gcnlab.Graph([[0, 1], [1, 2]]).adjacency().num_entries)"
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    assert python("-c", code, folder=tmp_path, **nowhere) == "2\n"
