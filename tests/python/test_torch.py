"""The backend, in the programs of torch_jobs/. Only habits.py imports sennit."""

import importlib.util
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="there is no PyTorch")

JOBS = Path(__file__).parent / "torch_jobs"
QUICK = [("shm", 3), ("tcp", 2)]
LAYOUTS = [*QUICK, pytest.param("shm", 2, id="full-shm-2"), pytest.param("tcp", 3, id="full-tcp-3")]


def environment(link):
    return os.environ | {"SENNIT_LINKS": link, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def torchrun(link, ranks, *program):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        f"--nproc-per-node={ranks}",
        *program,
    ]
    job = subprocess.run(
        command, env=environment(link), capture_output=True, text=True, timeout=400, check=False
    )
    assert job.returncode == 0, job.stdout + job.stderr
    return job.stdout


@pytest.mark.parametrize(("link", "ranks"), LAYOUTS)
def test_collectives_agree_with_gloo_and_training_with_one_process(link, ranks):
    assert torchrun(link, ranks, JOBS / "agreement.py").count("all agreed") == ranks


def test_what_programs_do_on_gloo_works():
    assert torchrun("shm", 2, JOBS / "habits.py").count("all held") == 2


def test_the_example_trains():
    output = torchrun("shm", 2, JOBS.parents[2] / "examples/python/train_ddp.py")
    losses = [float(line.split()[-1]) for line in output.splitlines()]
    assert losses[-1] < losses[0] / 10


@pytest.mark.parametrize("link", ["shm", pytest.param("tcp", id="full-tcp")])
def test_a_dead_rank_is_named_at_every_survivor_whatever_it_waits_in(link, tmp_path):
    """Without torchrun, which would end the survivors itself."""
    waits = ["all_reduce", "backward", "recv", "recv_any", "victim"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-u", JOBS / "survivor.py", tmp_path / "store", str(rank), *waits],
            env=environment(link),
            **pipes,
        )
        for rank in range(len(waits))
    ]
    try:
        assert [rank.stdout.readline() for rank in ranks] == ["ready\n"] * len(waits)
        time.sleep(0.3)
        ranks[-1].send_signal(signal.SIGKILL)
        # None leaves before all have answered, so none learns of the death by another's going.
        for rank in ranks[:-1]:
            assert "rank 4 has died" in rank.stdout.readline()
        for rank in ranks[:-1]:
            rank.communicate("\n", timeout=60)
            assert rank.returncode == 0
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
