"""What the Python benchmarks share: their command line, their clock and their output."""

import argparse
import statistics
import time
from collections.abc import Callable


def parse_arguments(description: str | None, subjects: list[str], cases: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("subject", choices=subjects)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--size", type=int, default=8, help="in bytes")
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--timeout", type=int, help="scripts/compare keeps it")
    return parser.parse_args()


def median_seconds(steps: Callable[[int], object], seconds: float, agree: Callable[[int], int]) -> float:
    """The time of one step, in the median of some batches. `agree` gives every process the first one's number."""
    batches = 7

    def timed(count: int) -> float:
        start = time.perf_counter()
        steps(count)
        return (time.perf_counter() - start) / count

    steps(3)
    count = 1
    for _ in range(3):
        count = agree(max(1, min(100 * count, int(seconds / batches / timed(count)))))
    return statistics.median(timed(count) for _ in range(batches))


def report(size: int, seconds: float, library: str) -> None:
    print(f"library={library} size={size} value={seconds * 1e9} unit=ns", flush=True)
