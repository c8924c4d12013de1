"""Runs HPC Challenge on two ranks, and reads its communication figures."""

import tempfile
from pathlib import Path

from .contenders import Contender
from .launcher import Launcher, Outcome

INPUT = Path(__file__).resolve().parents[2] / "tests/interop/hpccinf.txt.in"
TIMEOUT = 120
# For each key of hpcc's summary: a name, a unit, and the factor that converts to it.
FIGURES = {
    "AvgPingPongLatency_usec": ("ping-pong-latency", "ns", 1e3),
    "NaturallyOrderedRingLatency_usec": ("ring-latency", "ns", 1e3),
    "RandomlyOrderedRingLatency_usec": ("random-ring-latency", "ns", 1e3),
    "AvgPingPongBandwidth_GBytes": ("ping-pong-bandwidth", "GB/s", 1),
    "NaturallyOrderedRingBandwidth_GBytes": ("ring-bandwidth", "GB/s", 1),
    "RandomlyOrderedRingBandwidth_GBytes": ("random-ring-bandwidth", "GB/s", 1),
    "PTRANS_GBs": ("PTRANS", "GB/s", 1),
    "MPIRandomAccess_GUPs": ("RandomAccess", "M/s", 1e3),
    "MPIFFT_Gflops": ("FFT", "Gflop/s", 1),
}


def run_hpcc(launcher: Launcher, contender: Contender) -> Outcome:
    """The output has a line for each figure, in the form that the benchmarks print."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "hpccinf.txt").write_text(INPUT.read_text().replace("@ROWS@", "1"))
        outcome = launcher.run(contender, [], TIMEOUT, cwd=scratch)
        if outcome.failure:
            return Outcome("", outcome.failure)
        lines = (scratch / "hpccoutf.txt").read_text().splitlines()
    summary = dict(line.split("=", 1) for line in lines if "=" in line)
    if summary.get("Success") != "1":
        return Outcome("", "hpcc's own checks failed")
    if skipped := [key for key in FIGURES if float(summary.get(key, 0)) <= 0]:
        return Outcome("", f"hpcc did not measure {', '.join(skipped)}")
    lines = [
        f"point={point} value={float(summary[key]) * factor} unit={unit}"
        for key, (point, unit, factor) in FIGURES.items()
    ]
    return Outcome("\n".join(lines), None)
