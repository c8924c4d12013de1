"""The command line, and the rows that it chooses."""

import argparse
from dataclasses import replace
from pathlib import Path

from .suites import SUITES, Row

DESCRIPTION = """Measures Sennit beside libfabric, UCX, the MPIs and the machine's limits, and prints Markdown.
It uses the first two allowed cores; choose others with taskset."""
SUITE_HELP = """targets (the default): each headline figure against its target. sweep: 1 B to 64 MiB.
openmpi: the components, beside Open MPI's own transports. programs: hpcc, LAMMPS, GROMACS, more ranks than
cores, overlap and idle peers. openshmem: beside Open MPI's. ai: batches, PyTorch, Python and Dask"""


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def sample_length(text: str) -> float:
    if not 0.001 <= float(text) <= 60:
        raise argparse.ArgumentTypeError("must be from 0.001 to 60")
    return float(text)


def has_any(name: str, words: list[str] | None) -> bool:
    return not words or any(word.lower() in name.lower() for word in words)


def chosen_rows(arguments: argparse.Namespace, suite: str) -> list[Row]:
    rows = [
        replace(
            row, contenders=tuple(one for one in row.contenders if has_any(one.name, arguments.contender))
        )
        for row in SUITES[suite].rows
        if has_any(row.name, arguments.row) and has_any(row.link, arguments.link)
    ]
    return [row for row in rows if row.contenders]


def parse_arguments() -> argparse.Namespace:
    """Adds `chosen`, which has the rows of each suite."""
    parser = argparse.ArgumentParser(prog="scripts/compare", description=DESCRIPTION, allow_abbrev=False)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=SUITE_HELP)
    add("--rounds", type=positive, default=7, help="samples of each figure [7]")
    lengths = ", ".join(f"{name} {suite.seconds}" for name, suite in SUITES.items())
    add("--seconds", type=sample_length, help=f"length of one sample [{lengths}]")
    add("--link", nargs="+", choices=("shm", "tcp"), help="only these links")
    add("--row", nargs="+", metavar="TEXT", help="only rows with one of these in their name, such as latency")
    add("--contender", nargs="+", metavar="TEXT", help="likewise for contenders, such as sennit ucx bare")
    add("--details", action="store_true", help="also list every contender's figures")
    add("--save", metavar="FILE", type=Path, help="write the raw samples as JSON, after each round")
    add("--report", nargs="+", metavar="FILE", type=Path, help="merge saved samples, and measure nothing")
    add("--plots", metavar="DIR", type=Path, help="where to draw the sweep as SVG [plots/ in the build]")
    add("--far-ns", type=float, default=150, help="the crossing time from which cores are far apart [150]")
    add("--skip-setup", action="store_true", help="install no Debian packages and do not build")
    release = Path(__file__).resolve().parents[2] / "build/release"
    add("--build", metavar="DIR", type=Path, default=release, help="the build to measure [build/release]")
    for environment in ("--mpich", "--openmpi", "--python", "--mpi4py"):
        add(environment, type=Path, default=Path("not-installed"), help=argparse.SUPPRESS)

    arguments = parser.parse_intermixed_args()
    suites = arguments.suites or (list(SUITES) if arguments.report else ["targets"])
    if unknown := set(suites) - SUITES.keys():
        parser.error(f"there is no suite {unknown.pop()}: choose from {', '.join(SUITES)}")
    arguments.chosen = {suite: chosen_rows(arguments, suite) for suite in suites}
    if not any(arguments.chosen.values()):
        parser.error("--link, --row and --contender leave nothing to measure")
    return arguments
