import os
import subprocess
import sys

import pytest
from distributed import Client, LocalCluster

from dfree.sim import sweep

JOB = {"codes": ["k3", "k5"], "ebn0_db": [3, 5, 9], "precision": 0.03, "max_seconds": 200}


def test_a_cluster_with_a_cold_cache_and_a_killed_worker_gives_the_local_counts(tmp_path):
    local, killed = sweep(**JOB), []
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with (
        LocalCluster(**options, env={"NUMBA_CACHE_DIR": str(tmp_path)}) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))

        def kill_one(progress):
            if progress.finished and not killed:
                killed.append(progress.finished)
                os.kill(victim, 9)

        remote = sweep(**JOB, scheduler=client, progress=kill_one)
        by_address = sweep("k3", 3, precision=0.03, scheduler=cluster.scheduler_address)
    assert killed[0] < len(local) and list(tmp_path.rglob("*.nbc"))
    assert [p.counts for p in remote] == [p.counts for p in local]
    assert by_address[0].counts == local[0].counts


def test_a_bad_scheduler_is_named():
    with pytest.raises(ValueError, match="cannot reach a Dask scheduler"):
        sweep("k3", 1, scheduler="nonsense://")


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    script = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse  # how numba tries each folder; root can write to any real one
from dfree.codec import encode
print(encode("7,5", [1]).tolist())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert result.stdout == "[1, 1, 1, 0, 1, 1]\n"
    assert not list(tmp_path.rglob("*.nbc"))
