"""Ray, on loopback, in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import EXAMPLES, quick_study, scores

pytest.importorskip("ray", reason="needs Ray, which has no build for Python 3.15")

TWO_NODES = """
import json, sys, threading, time
from pathlib import Path
from helpers import EXAMPLES, quick_study, scores
from gcnlab.study.executors.ray import starting_on_loopback

out = Path(sys.argv[1])
with starting_on_loopback(sys.argv[2]):
    import ray.cluster_utils

    sizes = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = ray.cluster_utils.Cluster()
    try:
        cluster.add_node(include_dashboard=False, **sizes)
        second = cluster.add_node(**sizes)
        stored_at_kill = []

        def kill_midway():
            while (stored := len(list(out.glob("runs/[!.]*")))) < 4:
                time.sleep(0.01)
            stored_at_kill.append(stored)
            cluster.remove_node(second, allow_graceful=False)

        threading.Thread(target=kill_midway, daemon=True).start()
        options = {"plugins": [EXAMPLES / "my_layer.py"], "runs": 6, "jobs": None, "out": out}
        study = quick_study(["norm=contrast"], base={"epochs": 200}, ray=cluster.address, **options)
        print(json.dumps([stored_at_kill[0], scores(study)]))
    finally:
        cluster.shutdown()
"""


def last_line_of(*arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_loopback_settings_hold_inside_the_block_and_end_with_it(tmp_path, monkeypatch):
    """It starts no cluster."""
    from ray._private import ray_constants

    from gcnlab.study.executors.ray import starting_on_loopback

    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    monkeypatch.setenv("HOME", str(tmp_path / "own"))
    with pytest.raises(KeyboardInterrupt), starting_on_loopback(str(tmp_path)):
        assert not ray_constants.ENABLE_RAY_CLUSTER
        assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        assert Path("~/ray_bootstrap_config.yaml").expanduser().read_text() == "{}"
        os.environ["SET_BY_RAY"] = "1"
        raise KeyboardInterrupt
    assert ray_constants.ENABLE_RAY_CLUSTER
    assert Path.home() == tmp_path / "own"
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "1"
    assert "SET_BY_RAY" not in os.environ


def test_two_nodes_give_the_local_scores_though_one_is_killed(tmp_path):
    options = {"plugins": [EXAMPLES / "my_layer.py"], "runs": 6}
    local = scores(quick_study(["norm=contrast"], base={"epochs": 200}, **options))
    stored_at_kill, remote = last_line_of("-c", TWO_NODES, tmp_path / "s", tmp_path)
    assert stored_at_kill < 12
    assert remote == local


LOCAL = """
import json, os, ray
from helpers import quick_study, scores
from gcnlab.study.executors.ray import RayExecutor

seen, submit = {}, RayExecutor._submit

def look_and_submit(executor, *arguments):
    if not seen:
        seen["home"] = os.environ["HOME"]
        seen["workers_home"] = ray.get(ray.remote(lambda: os.environ["HOME"]).remote())
        seen["addresses"] = [node["NodeManagerAddress"] for node in ray.nodes()]
    return submit(executor, *arguments)

RayExecutor._submit = look_and_submit
quick_study(ray="local", jobs=None, runs=1)  # a second cluster must start too
print(json.dumps([seen, scores(quick_study(ray="local", jobs=None))]))
"""


def test_a_local_cluster_keeps_to_loopback_and_leaves_home_alone_though_ray_was_imported():
    seen, remote = last_line_of("-c", LOCAL)
    home = str(Path.home())
    assert seen == {"home": home, "workers_home": home, "addresses": ["127.0.0.1"]}
    assert remote == scores(quick_study())


GPU_NODE = """
import json, sys
from helpers import quick_study
from gcnlab.study.executors.ray import RayExecutor, starting_on_loopback

with starting_on_loopback(sys.argv[1]):
    import ray

    ray.init("local", num_cpus=1, num_gpus=1, include_dashboard=False)
    events, submit, wait = [], RayExecutor._submit, ray.wait
    RayExecutor._submit = lambda *given: events.append("submit") or submit(*given)
    ray.wait = lambda *given: events.append("wait") or wait(*given)
    study = quick_study(ray="auto", jobs=None, runs=5)
    print(json.dumps([events, study.results.data["notes"]]))
    ray.shutdown()
"""


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_clusters_gpu_is_tried_and_an_autoscaler_sees_all_the_work(tmp_path):
    events, notes = last_line_of("-c", GPU_NODE, tmp_path)
    assert events == ["submit"] * 5 + ["wait"] * 5
    assert any(note.startswith("training on the CPU, because torch") for note in notes)
