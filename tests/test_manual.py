"""Runs the manual: each page's snippets and commands, in order, in a folder of its own."""

import ast
import builtins
import doctest
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLES, require_pyg, user_tables

import gcnlab
from gcnlab.api import reproducing, running, tuning
from gcnlab.cli import main
from gcnlab.data.sources import named
from gcnlab.study import trainer

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = ("gcnlab", "torchrun", "make", "pip", "pytest", "python", "cd")
CODE = re.compile(
    r"^(?P<indent> *)(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<block>.*?)^ *(?P=fence)$"
    r"|`(?P<inline>[^`]+)`",
    re.DOTALL | re.MULTILINE,
)


def steps(text):
    """Pairs of a method of `Reader` and what it takes. Commands within sentences count too."""
    for found in CODE.finditer(text):
        block = re.sub(f"(?m)^{found['indent']}", "", found["block"] or "")
        if found["inline"]:
            program, *rest = found["inline"].split() or [""]
            if program in PROGRAMS and rest:
                yield command_step(found["inline"], in_prose=True)
        elif found["language"] in ("python", "toml"):
            yield f"{found['language']}_block", block
        elif found["language"] == "console" and block.startswith("$ "):
            yield from map(command_step, re.findall(r"(?m)^\$ (.*)", block.replace("\\\n", " ")))
        else:
            raise ValueError(f"no test knows how to run this block:\n{found[0]}")


def command_step(line, in_prose=False):
    words = shlex.split(re.sub(r"^(OMP_NUM_THREADS=\d+ )", "", line), comments=True)
    program, *arguments = words
    if program not in PROGRAMS or {"|", "&&", ";", ">", "<"} & {*words}:
        raise ValueError(f"no test knows how to run this command: {line}")
    if program == "gcnlab" and in_prose:
        has_blanks = any(word == "..." or word.isupper() for word in arguments)
        if has_blanks or len(arguments) == 1:
            return "gcnlab_mention", arguments
    return program, arguments


def page_steps(page):
    return list(steps(page.read_text(encoding="utf-8")))


def outputs(arguments):
    return re.findall(r"--out[ =](\S+)", " ".join(arguments))


@contextmanager
def little_work():
    """Two runs of one epoch, one job, one trial of a search, and one study of a publication."""
    run_request, train = running.run_request, trainer.train
    in_seconds, chosen = tuning._in_seconds, reproducing._chosen

    def few_runs(request, work, machines, **options):
        plan = request.plan.but(runs=min(request.plan.runs or 2, 2), tune=min(request.plan.tune, 2))
        return run_request(replace(request, plan=plan), work, replace(machines, jobs=1), **options)

    def one_epoch(model, task, spec, *others, **options):
        return train(model, task, spec.but(epochs=1), *others, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "run_request", few_runs)
        patch.setattr(trainer, "train", one_epoch)
        patch.setattr(tuning, "_in_seconds", lambda budget: min(in_seconds(budget), 1e-3))
        patch.setattr(
            reproducing, "_chosen", lambda *given: dict(islice(chosen(*given).items(), 1))
        )
        yield


LITTLE_WORK_ELSEWHERE = ["--runs=1", "--set=epochs=1"]  # for processes that no patch reaches


class Reader:
    """Follows one page."""

    def __init__(self, monkeypatch, capsys, require_data):
        self._monkeypatch, self._capsys, self._require_data = monkeypatch, capsys, require_data
        self._names = {}
        self._place = ROOT  # of commands that are typed in the checkout

    def python_block(self, code):
        if "torch_geometric" in code:
            require_pyg()
        checks_its_result = any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(code)))
        with nullcontext() if checks_its_result else little_work():
            exec(code, self._names)
        for written in re.findall(r'(?:\.save\(|\.report\(|\bout=)"([^"]+)"', code):
            assert Path(written).exists()

    def toml_block(self, text):
        Path("plan.toml").write_text(text, encoding="utf-8")
        self.gcnlab(["compare", "plan.toml"])

    def gcnlab(self, arguments):
        for word in arguments:
            if word.startswith("runs/") and word not in outputs(arguments):
                self._borrow_study(word)
        self._monkeypatch.setattr(sys, "argv", ["gcnlab", *arguments])
        with little_work(), pytest.raises(SystemExit) as stopped:
            main()
        printed = self._capsys.readouterr()
        assert stopped.value.code == 0, (arguments, printed.err)
        assert printed.out or outputs(arguments)
        assert all(Path(path).exists() for path in outputs(arguments))
        return printed.out

    def _borrow_study(self, folder):
        """A page may go on with a study that another page made."""
        if not Path(folder).exists():
            commands = (
                given for page in PAGES for kind, given in page_steps(page) if kind == "gcnlab"
            )
            makers = [given for given in commands if folder in outputs(given)]
            assert makers, f"no command of the manual makes {folder}"
            self.gcnlab(makers[0])

    def gcnlab_mention(self, arguments):
        """A command's name, or a form with blanks to fill in."""
        usage = self.gcnlab([arguments[0], "--help"]).replace(",", " ").split()
        assert {word for word in arguments if word.startswith("--")} <= {*usage}

    def torchrun(self, arguments):
        for name in filter(None, map(named.known_name, arguments)):
            self._require_data(name)
        loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        launch = [sys.executable, "-m", "torch.distributed.run", *loopback]
        command = [*launch, *arguments, *LITTLE_WORK_ELSEWHERE, "--device=cpu"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        for folder in outputs(arguments):
            assert Path(folder, "study.json").exists()
            runs = (json.loads(run.read_text()) for run in Path(folder).glob("runs/*/run.json"))
            assert any(run["identity"].get("processes", 1) > 1 for run in runs)

    def make(self, arguments):
        targets = re.findall(r"(?m)^([\w-]+):", (self._place / "Makefile").read_text())
        assert {*arguments} <= {*targets}

    def pip(self, arguments):
        verb, target = arguments
        folder, _, extras = target.rstrip("]").partition("[")
        project = tomllib.loads((self._place / folder / "pyproject.toml").read_text())["project"]
        assert (verb, project["name"]) == ("install", "gcnlab")
        assert {*filter(None, extras.split(","))} <= project["optional-dependencies"].keys()

    def pytest(self, arguments):
        assert (self._place / arguments[0]).exists()

    def cd(self, arguments):
        (folder,) = arguments
        self._place /= folder
        assert self._place.is_dir()

    def python(self, arguments):
        """An example runs. A benchmark takes too long, and must only compile and find its names."""
        if arguments[0].startswith("examples/"):
            runpy.run_path(arguments[0], run_name="__main__")
            return
        if arguments[0] != "-c":
            script = self._place / arguments[0]
            assert script.parent == ROOT / "benchmarks"
            compile(script.read_bytes(), script, "exec")
            return
        tree, names = ast.parse(arguments[1]), dict(vars(builtins))
        self._monkeypatch.syspath_prepend(self._place)
        for statement in tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                exec(ast.unparse(statement), names)
        assert {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} <= names.keys()


@pytest.fixture(scope="module")
def mentioned_files(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("mentioned"), np.random.default_rng(0)
    users, follows = user_tables()
    users["churned"] = np.where(users["age"] + random.normal(0, 4, len(users)) > 42, "yes", "no")
    users["joined"] = pd.date_range("2024-01-01", periods=len(users))
    pairs = follows[["from", "to"]].sample(frac=1, random_state=0)
    actions = random.choice(["likes", "pays", "blocks"], len(pairs))
    tables = {
        "users": users[:280],
        "follows": pairs[pairs.isin(users["user"][:280].tolist()).all(axis=1)],
        "users_now": users.drop(columns="churned"),
        "follows_now": pairs,
        "calls": pairs.assign(at=range(len(pairs))),
        "events": pairs.assign(action=actions),
        "facts": pairs.set_axis(["subject", "object"], axis=1).assign(predicate=actions),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    books = nx.from_pandas_edgelist(pairs, "from", "to")
    nx.set_node_attributes(books, users.set_index("user")["city"].to_dict(), "value")
    nx.write_gml(books, folder / "books.gml")
    shutil.copytree(EXAMPLES, folder / "examples")
    return folder


@pytest.fixture
def reader(mentioned_files, tmp_path, monkeypatch, capsys, real_data):
    def require_data(name, *_):
        real_data(named.SOURCES[name].folder)
        assert named.find(name), f"{name} is incomplete under {os.environ['GCNLAB_DATA']}"

    def fail_loudly(error):
        """A study outlives a variant that raises, and still exits with 0."""
        raise error

    monkeypatch.setattr(named, "_download", require_data)
    monkeypatch.setattr(trainer, "describe_failure", fail_loudly)
    monkeypatch.setattr(sys, "path", [*sys.path])  # a plugin adds its folder
    if data := os.environ.get("GCNLAB_DATA"):
        monkeypatch.setenv("GCNLAB_DATA", str(Path(data).resolve()))
    monkeypatch.chdir(shutil.copytree(mentioned_files, tmp_path / "page"))
    return Reader(monkeypatch, capsys, require_data)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, reader):
    for kind, given in page_steps(page):
        getattr(reader, kind)(given)


@pytest.mark.parametrize("name", ["check", "compare", "diagnose", "reproduce", "smoke", "tune"])
def test_the_example_in_a_docstring_runs(name, reader):
    example = doctest.DocTestParser().get_examples(getattr(gcnlab, name).__doc__)
    assert example
    reader.python_block("import gcnlab\n" + "".join(line.source for line in example))


def test_steps_are_found_in_order():
    page = (
        "Type `gcnlab check\ncora` or `gcnlab diagnose STUDY`, with `layers=2`.\n"
        "```console\n$ make demo  # why\nits output\n$ gcnlab show \\\n  'a b'\n```\n"
        "- A list:\n  ```python\n  x = 1\n  ```\n"
    )
    assert list(steps(page)) == [
        ("gcnlab", ["check", "cora"]),
        ("gcnlab_mention", ["diagnose", "STUDY"]),
        ("make", ["demo"]),
        ("gcnlab", ["show", "a b"]),
        ("python_block", "x = 1\n"),
    ]


@pytest.mark.parametrize(
    "block",
    ["bash\nls", "\nls", "console\nmake demo", "console\n$ ls", "console\n$ make demo && ls"],
)
def test_what_cannot_be_run_is_refused(block):
    with pytest.raises(ValueError, match="no test knows"):
        list(steps(f"```{block}\n```\n"))


def test_the_worked_examples_are_the_files_that_the_tests_run():
    names = ("my_layer.py", "my_model.py", "my_method.py")
    files = [(EXAMPLES / name).read_text() for name in names]
    found = page_steps(ROOT / "docs/extending.md")
    blocks = [code for kind, code in found if kind == "python_block"]
    for block, file in zip(blocks, files, strict=True):
        assert file.endswith(block)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", CODE.sub(r"\g<inline>", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
        for file, anchor in links:
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors(target), (page, file, anchor)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in readme] == []
