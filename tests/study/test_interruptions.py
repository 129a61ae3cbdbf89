"""Whatever stops a study, the same command ends with an undisturbed study's scores."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch
from helpers import TINY, quick_study, scores

from gcnlab.store import run as stored_run

ARGUMENTS = ["compare", TINY, "--set", "hidden=8,epochs=1500,patience=0", "--try", "residual=add"]


def start(out):
    options = ["--runs", "8", "--jobs", "2", "--no-controls", "--json", "--out", out]
    return subprocess.Popen(
        [sys.executable, "-m", "gcnlab", *ARGUMENTS, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(command):
    output, errors = command.communicate(timeout=300)
    assert command.returncode == 0, errors
    rows = json.loads(output)["variants"]
    return {row["name"]: row["scores"] for row in rows if row["role"] != "chosen"}


def stored(out):
    return {file: file.stat().st_mtime_ns for file in out.glob("runs/[!.]*/run.json")}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def undisturbed():
    return scores(quick_study(["residual=add"], base={"epochs": 1500, "patience": 0}, runs=8))


@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
def test_a_stopped_study_resumes(tmp_path, undisturbed, how):
    command = start(tmp_path / "s")
    wait_until(lambda: len(stored(tmp_path / "s")) >= 2)
    workers = psutil.Process(command.pid).children()
    command.kill() if how == "kill" else os.killpg(command.pid, signal.SIGINT)
    _, errors = command.communicate(timeout=60)
    assert command.returncode == (-9 if how == "kill" else 130)
    assert "Traceback" not in errors
    assert len(workers) == 2
    wait_until(lambda: all(map(is_gone, workers)))
    before = stored(tmp_path / "s")
    assert finish(start(tmp_path / "s")) == undisturbed
    assert before.items() < stored(tmp_path / "s").items()


def test_a_killed_worker_costs_nothing(tmp_path, undisturbed):
    command = start(tmp_path / "s")
    wait_until(lambda: len(stored(tmp_path / "s")) >= 2)
    psutil.Process(command.pid).children()[0].kill()
    assert finish(command) == undisturbed


def test_two_commands_on_one_folder(tmp_path, undisturbed):
    commands = [start(tmp_path / "s") for _ in range(2)]
    assert [finish(command) for command in commands] == [undisturbed] * 2
    assert len(stored(tmp_path / "s")) == 16


def test_a_variant_that_always_kills_its_worker_fails_alone():
    variants = {"fatal": lambda a, b: os.kill(os.getpid(), signal.SIGKILL), "fine": torch.nn.Linear}
    study = quick_study(variants, jobs=2)
    assert "its worker died (exit code -9)" in study["fatal"].flags[0]
    assert study["fine"].mean > 0.3


def test_a_full_disk_loses_no_stored_run(tmp_path, monkeypatch):
    write = stored_run.write_columns

    def write_until_full(path, columns):
        if len(stored(tmp_path / "s")) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, columns)

    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(stored_run, "write_columns", write_until_full)
        quick_study(runs=4, jobs=2, out=tmp_path / "s")
    assert len(list((tmp_path / "s" / "runs").iterdir())) == 2
    assert not [child for child in psutil.Process().children() if child.name() == "pytest"]
    assert scores(quick_study(runs=4, out=tmp_path / "s")) == scores(quick_study(runs=4))
