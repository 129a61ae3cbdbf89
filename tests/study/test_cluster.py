"""Ray, on loopback, in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import EXAMPLES, quick_study, scores

pytest.importorskip("ray")

TWO_NODES = """
import json, sys, threading, time
from pathlib import Path
from helpers import EXAMPLES, quick_study, scores
from gcnlab.study.cluster import private_cluster

out = Path(sys.argv[1])
with private_cluster():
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
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_two_nodes_give_the_local_scores_though_one_is_killed(tmp_path):
    options = {"plugins": [EXAMPLES / "my_layer.py"], "runs": 6}
    local = scores(quick_study(["norm=contrast"], base={"epochs": 200}, **options))
    stored_at_kill, remote = last_line_of("-c", TWO_NODES, tmp_path / "s")
    assert stored_at_kill < 12
    assert remote == local


def test_ray_local():
    study = "helpers.quick_study(ray='local', jobs=None)"
    code = f"import json, helpers; print(json.dumps(helpers.scores({study})))"
    assert last_line_of("-c", code) == scores(quick_study())
