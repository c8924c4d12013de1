"""MPICH's own test/mpi suite: builds its programs in the cache and turns its lists into jobs."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from job import STOCK, Job, Setting
from mpi import Components, Mpich
from tools import CACHE, HERE, SetupError, locked, step

LISTS = {
    "pt2pt": "pt2pt/testlist",
    "coll": "coll/testlist",
    "datatype": "datatype/testlist",
    "rma": "rma/testlist",
    "threads": "threads/pt2pt/testlist",
    # Sweeps over derived datatypes.
    "pt2pt-dtp": "pt2pt/testlist.dtp",
    "coll-dtp": "coll/testlist.dtp",
    # The coll programs again, once for each algorithm that MPICH has.
    "coll-cvar": "coll/testlist.cvar",
}
# These need a send to be cancelled, which MPICH does not do over libfabric. They run only if named.
SEND_CANCEL = {"scancel", "pscancel", "cancelrecv", "scancel_unmatch"}
# This leaves a receive to MPI_Finalize, which MPICH 5 completes only if asked, and then with remarks.
FREES_A_RECEIVE = {"rqfreeb"}
# These send nothing between ranks on Open MPI, so there is no traffic to prove.
SILENT = {"longdouble"}
# These abort unless the number of ranks divides ten.
DIVIDE_TEN = {"coll2", "coll6", "coll7", "gatherv", "nbcoll2", "p_gatherv"}
# These are written for two ranks, and for one that sends to itself. With more they hang, on any transport.
TWO_RANKS = {
    "at_complete",
    "bsendpending",
    "dtype_send",
    "rma_contig",
    "sendrecvt2",
    "sendrecvt4",
    "subarray",
}
ONE_RANK = {"struct_ezhov", "zeroparms"}
# These repeat one thing for minutes in all: millions of round trips, tens of gigabytes, or in multisend4
# barriers at which sixteen threads spin.
LONG = re.compile(r"atomic_get_|atomic_rmw_gacc|large_acc_flush_local|multisend4|mt_.*-count=4194304")
LONG_SECONDS = 900


@dataclass(frozen=True)
class Entry:
    """A line of a list: PROGRAM RANKS KEY=VALUE..."""

    program: str
    ranks: int
    options: tuple[str, ...]

    def values(self, key: str) -> list[str]:
        return [option.partition("=")[2] for option in self.options if option.startswith(f"{key}=")]

    @property
    def long(self) -> bool:
        return LONG.match(str(self)) is not None

    @property
    def seconds(self) -> int:
        return LONG_SECONDS if self.long else int(next(iter(self.values("timeLimit")), Job.seconds))

    def __str__(self) -> str:
        return " ".join([self.program, str(self.ranks), *self.values("arg"), *self.values("env")])


def configure(tree: Path, mpi: Mpich | Components) -> None:
    """Makes the tree anew unless a stamp, written last, says that it is whole and for this MPI."""
    stamp = tree / ".whole"
    made_for = (
        (mpi.prefix / ".whole").read_text() if isinstance(mpi, Mpich) else step(mpi.mpirun, "--version")
    )
    if stamp.exists() and stamp.read_text() == made_for:
        return
    print(f"fetching and configuring MPICH's tests in {tree}", flush=True)
    shutil.rmtree(tree, ignore_errors=True)
    step(HERE / "fetch-from-mpich", "test/mpi", tree)
    features = ["--disable-fortran", "--disable-cxx", "--disable-romio", "--enable-strictmpi"]
    compiler, *link_flags = mpi.compiler
    # configure prefers a CC from the environment to the compiler of --with-mpi.
    flags = [f"CC={compiler}", "CFLAGS=-O1", f"LDFLAGS={' '.join(link_flags)}"]
    # Open MPI's library has the calls that MPI 3 removed, which the tests use, and its header hides them.
    flags.append("CPPFLAGS=-DOMPI_OMIT_MPI1_COMPAT_DECLS=0")
    step("./configure", f"--with-mpi={Path(compiler).parents[1]}", *features, *flags, cwd=tree)
    step("make", "-C", tree / "util", "libmtest_single.la")
    step("make", "-C", tree / "dtpools")
    stamp.write_text(made_for)


def parse_entry(words: list[str], allowed: range) -> Entry:
    program, ranks = words[0], max(min(int(words[1]), allowed[-1]), allowed[0])
    if program in TWO_RANKS:
        ranks = min(ranks, 2)
    while program in DIVIDE_TEN and 10 % ranks != 0:
        ranks -= 1
    return Entry(program, ranks, tuple(words[2:]))


def read_list(path: Path, ranks: range) -> list[Entry]:
    """Brings each entry's ranks into the range, and drops the repeats that result."""
    lines = (line.partition("#")[0].split() for line in path.read_text().splitlines())
    entries = (parse_entry(words, ranks) for words in lines if words)
    return list({str(entry): entry for entry in entries}.values())


def select(entries: list[Entry], names: list[str], skip_long: bool) -> list[Entry]:
    if unknown := set(names) - {entry.program for entry in entries}:
        raise SetupError(f"not in this list: {' '.join(sorted(unknown))}")
    if names:
        return [entry for entry in entries if entry.program in names]

    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    selected = []
    for entry in entries:
        if entry.program in SEND_CANCEL:
            print(f"left out {entry}: neither MPI cancels sends")
        elif entry.program in ONE_RANK and entry.ranks > 1:
            print(f"left out {entry}: it is for one rank")
        elif skip_long and entry.long:
            print(f"left out {entry}: it is long")
        elif any(float(need) > gigabytes for need in entry.values("mem")):
            print(f"left out {entry}: it needs more memory than this machine has")
        else:
            selected.append(entry)
    return selected


def says_only_no_errors(output: str) -> bool:
    return re.fullmatch(r"\s*No [Ee]rrors\s*", output) is not None


def says_no_errors_after_waiting(output: str) -> bool:
    remarks = r"MPICH: (Builtin communicator \w+ has pending 1 references|polling progress until .*)\."
    return says_only_no_errors(re.sub(remarks, "", output))


def job_for(entry: Entry, program: Path, setting: Setting, mpi: Mpich | Components) -> Job:
    words = [str(program), *entry.values("arg")]
    frees_a_receive = entry.program in FREES_A_RECEIVE
    return Job(
        name=str(entry),
        command=[*mpi.launcher(setting, entry.ranks), *words],
        ranks=None if entry.program in SILENT else entry.ranks,
        succeeded=says_no_errors_after_waiting if frees_a_receive else says_only_no_errors,
        seconds=entry.seconds,
        environment=dict(value.split("=", 1) for value in entry.values("env"))
        | ({"MPIR_CVAR_FINALIZE_WAIT": "1"} if frees_a_receive else {}),
        on_stock=None
        if isinstance(mpi, Mpich)
        else [*STOCK, *mpi.plain_launcher(setting, entry.ranks), *words],
    )


def jobs(
    setting: Setting, mpi: Mpich | Components, list_name: str, names: list[str], ranks: range, skip_long: bool
) -> list[Job]:
    tree = CACHE / ("mpich-tests" if isinstance(mpi, Mpich) else "mpich-tests-for-openmpi")
    path = tree / LISTS[list_name]
    with locked(tree):
        configure(tree, mpi)
        entries = select(read_list(path, ranks), names, skip_long)
        programs = sorted({entry.program for entry in entries})
        # Some use calls that Open MPI does not have.
        step("make", *([] if isinstance(mpi, Mpich) else ["--ignore-errors"]), "-C", path.parent, *programs)
    unbuilt = {program for program in programs if not (path.parent / program).exists()}
    for program in sorted(unbuilt):
        print(f"left out {program}: it does not build with this MPI")
    built = (entry for entry in entries if entry.program not in unbuilt)
    return [job_for(entry, path.parent / entry.program, setting, mpi) for entry in built]
