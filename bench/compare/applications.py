"""Runs unmodified programs, and gives their own figures in the form that the benchmarks print."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .contenders import Contender
from .launcher import Launcher, Outcome

# It is given an empty directory.
Application = Callable[[Launcher, Contender, Path], Outcome]

ROOT = Path(__file__).resolve().parents[2]
HPCC_INPUT = ROOT / "tests/interop/hpccinf.txt.in"
MELT = ROOT / "examples/mpi/melt.lmp"
TIMEOUT = 120
# For each key of hpcc's summary: a name, a unit, and the factor that converts to it.
HPCC_FIGURES = {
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


WATER_TOPOLOGY = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
WATER_RUN = """
nsteps = 300
dt = 0.002
coulombtype = PME
rcoulomb = 0.8
rvdw = 0.8
"""


def figures(*each: tuple[str, float, str]) -> Outcome:
    return Outcome("\n".join(f"point={point} value={value} unit={unit}" for point, value, unit in each), None)


def hpcc(launcher: Launcher, contender: Contender, scratch: Path) -> Outcome:
    (scratch / "hpccinf.txt").write_text(HPCC_INPUT.read_text().replace("@ROWS@", "1"))
    if failure := launcher.run(contender, [], TIMEOUT, cwd=scratch).failure:
        return Outcome("", failure)
    lines = (scratch / "hpccoutf.txt").read_text().splitlines()
    summary = dict(line.split("=", 1) for line in lines if "=" in line)
    if summary.get("Success") != "1":
        return Outcome("", "hpcc's own checks failed")
    if skipped := [key for key in HPCC_FIGURES if float(summary.get(key, 0)) <= 0]:
        return Outcome("", f"hpcc did not measure {', '.join(skipped)}")
    return figures(
        *((point, float(summary[key]) * factor, unit) for key, (point, unit, factor) in HPCC_FIGURES.items())
    )


def lammps(launcher: Launcher, contender: Contender, scratch: Path) -> Outcome:
    outcome = launcher.run(contender, ["-in", str(MELT), "-log", "none"], TIMEOUT, cwd=scratch)
    whole = re.search(r"Loop time of (\S+) .* with 256 atoms", outcome.output)
    # The columns are the least, the mean and the most among the ranks.
    comm = re.search(r"(?m)^Comm +\| *\S+ *\| *(\S+)", outcome.output)
    if outcome.failure or not whole or not comm:
        return Outcome("", outcome.failure or "LAMMPS did not report its times")
    return figures(("Comm", float(comm[1]) * 1e9, "ns"), ("run", float(whole[1]) * 1e9, "ns"))


def gromacs(launcher: Launcher, contender: Contender, scratch: Path) -> Outcome:
    """A cube of 1,728 water molecules: eight of the box that GROMACS supplies, so that none overlap."""
    (scratch / "topol.top").write_text(WATER_TOPOLOGY)
    (scratch / "grompp.mdp").write_text(WATER_RUN)
    alone = replace(contender, command=("gmx",), settings={})
    for who, words in (
        (alone, "solvate -cs spc216 -box 3.72412 -o conf.gro -p topol.top"),
        (alone, "grompp"),
        (contender, "mdrun -ntomp 1 -npme 0 -notunepme -dlb no -pin off -noconfout"),
    ):
        if failure := launcher.run(who, words.split(), TIMEOUT, cwd=scratch).failure:
            return Outcome("", failure)
    # The columns are the cores' time and the wall's.
    times = re.search(r"Time: +\S+ +(\S+)", (scratch / "md.log").read_text())
    return figures(("run", float(times[1]) * 1e9, "ns")) if times else Outcome("", "GROMACS gave no time")
