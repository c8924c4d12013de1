"""Measures or loads samples, and reports them. The exit status is 1 if Sennit itself failed to run."""

import argparse
import os
import re
import sys
import time
from pathlib import Path

from .arguments import parse_arguments
from .contenders import Role
from .launcher import Launcher, inherited_tuning
from .plot import write_plots
from .report import report
from .results import Results, UnreadableError, load
from .rounds import Rounds
from .sampler import ProbeError, Sampler
from .suites import SUITES


def measure(arguments: argparse.Namespace, results: Results) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    processors = re.findall(r"(?m)^model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    results.conditions += processors[:1] + inherited_tuning()
    launcher = Launcher(
        {
            name: getattr(arguments, name).resolve()
            for name in ("build", "mpich", "openmpi", "python", "mpi4py")
        }
    )
    for name, rows in arguments.chosen.items():
        suite = SUITES[name]
        sampler = Sampler(launcher, arguments.seconds or suite.seconds)
        rounds = Rounds(rows, sampler, results, suite.measures_noise)
        for number in range(1, arguments.rounds + 1):
            start = time.monotonic()
            rounds.run(first=number == 1)
            seconds = time.monotonic() - start
            print(f"compare: {name}, round {number} of {arguments.rounds}: {seconds:.0f} s", file=sys.stderr)
            if arguments.save:
                results.save(arguments.save)


def sennit_failed(arguments: argparse.Namespace, results: Results) -> bool:
    ours = {
        (row.name, contender.name)
        for rows in arguments.chosen.values()
        for row in rows
        for contender in row.contenders
        if contender.role in (Role.SENNIT, Role.API)
    }
    return any((failure.row, failure.contender) in ours for failure in results.failures)


def main() -> int:
    arguments = parse_arguments()
    results = Results()
    for path in arguments.report or ():
        results.add(load(path))
    if not arguments.report:
        measure(arguments, results)
    elif arguments.save:
        results.save(arguments.save)
    print(report(arguments.chosen, results, arguments.far_ns, arguments.details))
    sampled = {sample.row for sample in results.samples}
    if sweeps := [row for row in arguments.chosen.get("sweep", ()) if row.name in sampled]:
        directory = arguments.plots or arguments.build / "plots"
        write_plots(directory, sweeps, results, arguments.far_ns)
        print(f"compare: the plots are in {directory}", file=sys.stderr)
    return int(sennit_failed(arguments, results))


try:
    sys.exit(main())
except (OSError, ProbeError, UnreadableError) as error:
    sys.exit(f"compare: {error}")
except KeyboardInterrupt:
    sys.exit(130)
