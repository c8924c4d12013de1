#!/usr/bin/env python3
"""Runs an outside suite over Sennit in private namespaces, and proves which links carried it.

layouts:
  shm, tcp  one host, with SENNIT_LINKS set to that link
  ofi       the same, over libfabric's tcp provider
  rc, ud    the same, in an emulated machine that has Soft-RoCE
  mixed     the default links, with the ranks alternating between two hosts joined by a veth pair

examples:
  run.py shm mpich-pt2pt                   a whole list of MPICH's
  run.py mixed mpich-coll allred gather    some programs of it
  run.py tcp mpich-pt2pt --provider tcp    the same on libfabric's own provider, without the proof

Exits with 0 if every job passed, and with 77 if this machine cannot run the suite.
"""

import argparse
import dataclasses
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fabtests
import mpich_suite
import own_programs
import programs
from job import Job, Setting, fails_on_stock, run
from mpi import Components, Mpich, OpenMpi, open_mpi_4, open_mpi_5
from tools import ROOT, SKIPPED, SetupError, Skip, step

PROGRAMS: dict[str, Callable[[Setting], list[Job]]] = {
    "mpich-example": lambda setting: programs.example(setting, Mpich()),
    "openmpi4-example": lambda setting: programs.example(setting, open_mpi_4()),
    "openmpi5-example": lambda setting: programs.example(setting, open_mpi_5()),
    "openmpi4-windows": lambda setting: programs.windows(setting, open_mpi_4()),
    "openmpi5-windows": lambda setting: programs.windows(setting, open_mpi_5()),
    "hpcc": lambda setting: programs.hpcc(setting, open_mpi_4()),
    "components": own_programs.components,
    "components-gpu": own_programs.gpu_buffers,
    "components-hpcc": lambda setting: programs.hpcc(setting, Components()),
    "unsteady-hpcc": lambda setting: programs.unsteady_hpcc(setting, Components()),
    "openmpi5-fallback": lambda setting: own_programs.fallback(setting, open_mpi_5()),
    "netpipe": programs.netpipe,
    "pingpong": lambda setting: programs.pingpong(setting, newest=False),
    "pingpong-libfabric2": lambda setting: programs.pingpong(setting, newest=True),
    "mpich-slurm": lambda setting: own_programs.slurm(setting, Mpich(), "pmi2"),
    "openmpi4-slurm": lambda setting: own_programs.slurm(setting, open_mpi_4(), "pmix"),
    "openmpi5-slurm": lambda setting: own_programs.slurm(setting, open_mpi_5(), "pmix"),
}


def add_own_programs(name: str, mpi: Callable[[], Mpich | OpenMpi]) -> None:
    orders = own_programs.ORDERS
    PROGRAMS[f"{name}-patterns"] = lambda setting: own_programs.patterns(setting, mpi())
    PROGRAMS[f"{name}-unreceived"] = lambda setting: own_programs.never_received(setting, mpi())
    PROGRAMS[f"{name}-busy"] = lambda setting: own_programs.busy_receiver(setting, mpi())
    PROGRAMS[f"{name}-hybrid"] = lambda setting: own_programs.hybrid(setting, mpi(), orders)
    PROGRAMS[f"{name}-hybrid-sample"] = lambda setting: own_programs.hybrid(setting, mpi(), ("MSms", "SMsm"))


add_own_programs("components", Components)
add_own_programs("mpich", Mpich)
add_own_programs("openmpi4", open_mpi_4)
add_own_programs("openmpi5", open_mpi_5)


def parse_arguments() -> argparse.Namespace:
    suites = [*PROGRAMS, "fabtests", *(f"mpich-{name}" for name in mpich_suite.LISTS)]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("layout", choices=["shm", "tcp", "ofi", "rc", "ud", "mixed"])
    add("suite", choices=suites, metavar="suite", help=", ".join(suites))
    add("names", nargs="*", default=[], metavar="program", help="run only these of fabtests or an MPICH list")
    add("--provider", default="sennit", help="the libfabric provider (default: sennit)")
    add(
        "--provider-dir",
        type=Path,
        default=ROOT / "build/release/lib/libfabric",
        help="where libsennit-fi.so is",
    )
    add("--max-ranks", type=int, default=4, help="for the entries of an MPICH list (default: 4)")
    add("--ranks", type=int, help="run an MPICH list's entries on exactly this many")
    add("--components", action="store_true", help="run an MPICH list on Open MPI with Sennit's components")
    add("--skip-long", action="store_true", help="leave out the longest entries of an MPICH list")
    add("--build-only", action="store_true", help="fetch and build the programs, and run none")
    add("--timeout", type=int, help="seconds for each job, instead of its own limit")
    add("-v", "--verbose", action="store_true", help="show all the output of every job")
    arguments = parser.parse_intermixed_args()
    if arguments.names and arguments.suite in PROGRAMS:
        parser.error(f"{arguments.suite} has no programs to choose from")
    if arguments.max_ranks < 1:
        parser.error("--max-ranks must be at least 1")
    return arguments


def prepare(arguments: argparse.Namespace, setting: Setting) -> list[Job]:
    if setting.emulated:
        # Otherwise what apt says on first use would count as the first job's output.
        step(ROOT / "tests/rdma/make-image")
    else:
        step(*setting.sandbox(), "true")
    if setting.provider == "sennit" and not (setting.provider_dir / "libsennit-fi.so").exists():
        raise SetupError(f"no libsennit-fi.so in {setting.provider_dir}: build it, or pass --provider-dir")
    if arguments.suite in PROGRAMS:
        jobs = PROGRAMS[arguments.suite](setting)
    elif arguments.suite == "fabtests":
        jobs = fabtests.jobs(setting, arguments.names)
    else:
        list_name = arguments.suite.removeprefix("mpich-")
        ranks = range(arguments.ranks or 1, (arguments.ranks or arguments.max_ranks) + 1)
        mpi: Mpich | Components = Components() if arguments.components else Mpich()
        jobs = mpich_suite.jobs(setting, mpi, list_name, arguments.names, ranks, arguments.skip_long)
    return [dataclasses.replace(job, seconds=arguments.timeout or job.seconds) for job in jobs]


def run_all(jobs: list[Job], setting: Setting, verbose: bool) -> bool:
    failed = []
    left_out = 0
    for job in jobs:
        start = time.monotonic()
        outcome = run(job, setting)
        if not outcome.passed and fails_on_stock(job, setting):
            print(f"left out {job.name}: it fails on stock too, and here: {outcome.reason}", flush=True)
            left_out += 1
            continue
        verdict = "pass" if outcome.passed else "FAIL"
        print(f"{verdict} {time.monotonic() - start:6.1f} s  {job.name}: {outcome.reason}")
        if not outcome.passed:
            failed.append(job.name)
        if verbose or not outcome.passed:
            for line in outcome.output.splitlines()[0 if verbose else -40 :]:
                print(f"    | {line}")
        sys.stdout.flush()

    passed = len(jobs) - len(failed) - left_out
    print(f"{passed} passed, {len(failed)} failed" + (f", {left_out} fail on stock too" if left_out else ""))
    for name in failed:
        print(f"failed: {name}")
    return passed > 0 and not failed


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="sennit-interop-") as scratch:
        setting = Setting(
            arguments.layout, arguments.provider, arguments.provider_dir.resolve(), Path(scratch)
        )
        try:
            jobs = prepare(arguments, setting)
        except Skip as reason:
            print(f"skipped: {reason}")
            return SKIPPED
        except SetupError as error:
            print(error, file=sys.stderr)
            return 1
        return 0 if arguments.build_only or run_all(jobs, setting, arguments.verbose) else 1


if __name__ == "__main__":
    sys.exit(main())
