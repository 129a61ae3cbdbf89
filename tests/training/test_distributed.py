"""Run as a script, this is one rank of a torchrun launch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import torch

import gcnlab
from gcnlab.metrics import METRICS
from gcnlab.problems.registry import learner_for
from gcnlab.training import checkpoint
from gcnlab.training.data_parallel import DataParallelStepper
from gcnlab.training.distributed import get_world
from gcnlab.training.stepper import Stepper

DATA = "generated:nodes=300,features=8,classes=3"


def gradients(make_stepper):
    """Of each step of an epoch, with batches of odd sizes and then of single nodes."""
    data, seen = gcnlab.load(DATA), []
    for batch_size in (45, 1):
        torch.manual_seed(0)
        keys = {"hidden": 8, "dropout": 0, "norm": "neighborhood", "fanout": 3}
        spec, problem = gcnlab.Spec(batch_size=batch_size, **keys), learner_for(data)
        model, split = problem.build(spec, 0), data.split(0, 0)
        split = type(split)(split.train[: 3 * batch_size], split.valid, split.test)
        stepper = make_stepper(model, problem.task(model, spec, split, METRICS["accuracy"]), spec)

        def step(given, update=stepper.optimizer.step):
            seen.append(torch.cat([gradient.flatten() for gradient in given]))
            update(given)

        stepper.optimizer.step = step
        stepper.step()
    return torch.stack(seen)


def launch_two(*arguments):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launch, *local, __file__, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_a_launch_that_loses_a_rank_resumes_to_the_same_weights(tmp_path):
    assert launch_two(tmp_path, "interrupted").returncode != 0
    assert any((tmp_path / "resumed" / "checkpoints").iterdir())
    done = launch_two(tmp_path, "resumed")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {"resumed": 4, "undisturbed": 0}
    resumed, undisturbed = (
        next(tmp_path.glob(f"{name}/runs/*/weights.safetensors")).read_bytes()
        for name in ("resumed", "undisturbed")
    )
    assert resumed == undisturbed


def test_two_processes_give_the_joined_batchs_gradients_and_one_result(tmp_path):
    done = launch_two(tmp_path)
    assert done.returncode == 0, done.stderr
    for rank in range(2):
        shared = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(shared, gradients(Stepper), rtol=1e-3, atol=1e-5)
    (line,) = done.stdout.splitlines()
    assert json.loads(line) == gcnlab.open_study(tmp_path / "study").to_dict()
    assert done.stderr.count("2 processes share each run") == 1
    rows = {row["name"]: row for row in json.loads(line)["variants"]}
    assert rows["norm=batch"]["mean"] > rows["majority"]["mean"] + 0.2
    assert len(list((tmp_path / "study" / "runs").iterdir())) == len(rows) - 1  # one is chosen


def train_with_checkpoints(out, interrupted):
    """Prints how many epochs each study was spared."""
    checkpoint.SECONDS_BETWEEN, epoch, trained, spared = 0, DataParallelStepper.epoch, [], {}

    def counted(self):
        if interrupted and get_world().rank == 1 and len(trained) == 4:
            os._exit(1)
        trained.append(epoch(self))
        return trained[-1]

    DataParallelStepper.epoch, keys = counted, {"hidden": 8, "epochs": 9, "batch_size": 50}
    for name in ("resumed", "undisturbed"):
        gcnlab.compare(DATA, keys, [], runs=1, controls=False, out=out / name, device="cpu")
        spared[name] = 9 - len(trained)
        trained.clear()
    if get_world().is_main:
        print(json.dumps(spared))


if __name__ == "__main__" and sys.argv[2:]:
    train_with_checkpoints(Path(sys.argv[1]), sys.argv[2] == "interrupted")
elif __name__ == "__main__":
    from gcnlab.cli import main

    out = Path(sys.argv[1])
    torch.save(
        gradients(lambda *given: DataParallelStepper(*given, get_world())),
        out / f"{get_world().rank}.pt",
    )
    study = ["--set=hidden=8,epochs=30", "--try=norm=batch", "--runs=1", f"--out={out / 'study'}"]
    sys.argv[1:] = ["compare", DATA, *study, "--json", "--device=cpu"]
    main()
