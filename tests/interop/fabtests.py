"""libfabric's own fabtests: builds its programs in the cache, and lists the runs of them."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from job import Job, Setting
from tools import CACHE, HERE, SetupError, debian_program, locked, step

TREE = CACHE / "fabtests"


@dataclass(frozen=True)
class Run:
    command: str
    # Must match the output this many times: some programs exit with 0 after skipping their work.
    verdict: str
    times: int = 1

    @property
    def program(self) -> str:
        return Path(self.command.split()[0]).name

    def succeeded(self, output: str) -> bool:
        return len(re.findall(self.verdict, output, re.MULTILINE)) == self.times


def timed(command: str, rows: int = 2) -> Run:
    """A benchmark, whose server and client each print a row for each size."""
    return Run(command, r"^\d\S*\s+\d.*\ds\s", rows)


def at_each_size(command: str) -> list[Run]:
    """One size for each way that a message travels. Without -S, a process first clears a gigabyte."""
    return [timed(f"{command} -S {size} -I 20 -w 2") for size in (1, 4096, 30000, 300000)]


ALL_PASSED = r"^Summary: all tests passed"
UNITS = [
    Run("unit/fi_getinfo_test -s node1 node1", ALL_PASSED),
    # It is silent unless it fails.
    Run("unit/fi_dom_test -n 8", r"\A\Z"),
    Run("unit/fi_eq_test", ALL_PASSED),
    # Otherwise it opens queues until no descriptor is left.
    Run("unit/fi_cq_test -L 256", ALL_PASSED),
    Run("unit/fi_mr_test", ALL_PASSED),
    Run("unit/fi_cntr_test", ALL_PASSED),
]

PAIRS = [
    Run("functional/fi_rdm", "Data check OK"),
    Run("functional/fi_rdm -U", "Data check OK"),
    Run("functional/fi_rdm_rma_event", "Data check OK"),
    Run("functional/fi_scalable_ep", "for ctx: 1", 2),
    Run("functional/fi_rdm_tagged_peek", "Discarding fourth msg"),
    Run("functional/fi_cq_data -e rdm", "remote_cq_data: success"),
    Run("functional/fi_av_xfer -e rdm", "PASS$", 4),
    Run("functional/fi_recv_cancel -e rdm -V", "GOOD: Completed Recv Cancel Test"),
    Run("functional/fi_unexpected_msg -e rdm -I 10", "GOOD all done", 2),
    Run("functional/fi_unexpected_msg -e rdm -I 10 -S 100000", "GOOD all done", 2),
    Run("functional/fi_multi_mr -e rdm -v", "GOOD, multi mr key test complete", 2),
    Run("functional/fi_multi_ep -e rdm -v -b", "PASSED multi ep", 2),
    timed("functional/fi_multi_recv -e rdm -v -I 100"),
    timed("functional/fi_multi_recv -e rdm -v -I 100 -M"),
    Run("functional/fi_rdm_atomic -o all -S 64 -I 5", "^FI_UINT64_FI_MSWAP_compare_lat", 2),
    Run("functional/fi_rdm_atomic -o all -S 64 -I 5 -U", "^FI_UINT64_FI_MSWAP_compare_lat", 2),
    *at_each_size("benchmarks/fi_rdm_pingpong -v"),
    *at_each_size("benchmarks/fi_rdm_tagged_pingpong -v"),
    *at_each_size("benchmarks/fi_rdm_cntr_pingpong -v"),
    *(
        timed(f"benchmarks/fi_rdm_tagged_pingpong -v -S 30000 -I 20 {way}")
        for way in ("-U", "-c sread", "-c fd", "-c yield")
    ),
    timed("benchmarks/fi_rdm_cntr_pingpong -v -S 30000 -I 20 -c sread"),
    timed("benchmarks/fi_rdm_tagged_bw -v -S 30000 -I 200"),
    *(
        run
        for operation in ("write", "read", "writedata")
        for run in at_each_size(f"benchmarks/fi_rma_bw -e rdm -v -o {operation}")
    ),
]


def mend_multi_ep() -> None:
    """Replaces its farewell messages with a barrier, which -b takes out of band.

    It counts the peer's farewell among its data messages, so it checks a buffer too early, or waits for ever
    for a count that it has passed.
    """
    source = TREE / "functional/multi_ep.c"
    before, farewell, after = source.read_text().partition("ft_finalize_ep(eps[i]);")
    if not farewell:
        raise SetupError(f"{source} has changed: see whether it still needs mending")
    source.write_text(before + "ft_sync();" + after)


def build(runs: list[Run]) -> None:
    stamp = TREE / ".whole"
    if not stamp.exists():
        debian_program("autoreconf")
        print(f"fetching and configuring fabtests in {TREE}", flush=True)
        shutil.rmtree(TREE, ignore_errors=True)
        step(HERE / "fetch-from-mpich", "modules/libfabric/fabtests", TREE)
        mend_multi_ep()
        step("./autogen.sh", cwd=TREE)
        step("./configure", "--disable-shared", "--disable-dependency-tracking", "CFLAGS=-O1", cwd=TREE)
        stamp.touch()
    targets = sorted({run.command.split()[0] for run in runs})
    step("make", f"-j{len(os.sched_getaffinity(0))}", *targets, cwd=TREE)


def job(run: Run, setting: Setting) -> Job:
    path, *options = run.command.split()
    name = " ".join([run.program, *options])
    command = [str(TREE / path), "-p", setting.provider, *options]
    if run in UNITS:
        return Job(name, command, 0, run.succeeded, seconds=60)

    command = [str(HERE / "pair"), setting.nodes[-1], *command]
    if len(setting.nodes) == 1:
        return Job(name, [*command, "-s", "node1"], 2, run.succeeded, seconds=120)
    # A port that is not on loopback needs a key.
    return Job(name, command, 2, run.succeeded, seconds=120, environment={"SENNIT_KEY": os.urandom(16).hex()})


def jobs(setting: Setting, names: list[str]) -> list[Job]:
    runs = [run for run in UNITS + PAIRS if not names or run.program in names]
    if unknown := set(names) - {run.program for run in runs}:
        raise SetupError(f"not in this list: {' '.join(sorted(unknown))}")
    with locked(TREE):
        build(runs)
    return [job(run, setting) for run in runs]
