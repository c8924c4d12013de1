"""Times how long a Dask worker takes to fetch arrays from another, by the workers' own log of transfers."""

import importlib.metadata
import statistics
from typing import Any

import distributed
import numpy as np
from timing import parse_arguments, report

ARRAYS = 41


def make(size: int, number: int) -> np.typing.NDArray[np.uint8]:
    return np.full(size, number, np.uint8)


def last_of(values: np.typing.NDArray[np.uint8]) -> int:
    return int(values[-1])


def transfer_times(dask_worker: Any) -> list[float]:
    return [entry["duration"] for entry in dask_worker.transfer_incoming_log]


if __name__ == "__main__":
    arguments = parse_arguments(__doc__, ["sennit", "tcp"], ["transfer"])
    cluster = distributed.LocalCluster(
        protocol=f"{arguments.subject}://", n_workers=2, threads_per_worker=1, dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        source, target = client.scheduler_info()["workers"]
        for number in range(ARRAYS):
            values = client.submit(make, arguments.size, number, workers=[source])
            if client.submit(last_of, values, workers=[target]).result() != number:
                raise RuntimeError("an array is wrong")
        seconds = statistics.median(client.run(transfer_times)[target])
    report(arguments.size, seconds, f"Dask-{importlib.metadata.version('distributed')}")
