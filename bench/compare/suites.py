"""The rows of each suite: the work, who does it, and Sennit's target."""

from dataclasses import dataclass, replace

from . import applications
from .applications import Application
from .contenders import (
    Contender,
    Role,
    beside_mpi4py,
    in_python,
    limit,
    on_batches,
    on_link,
    oversubscribed_mpich,
    oversubscribed_open_mpi,
    program,
    sennit,
    under_mpich,
    under_openshmem,
    under_system_open_mpi,
    with_key,
)
from .goals import NO_WORSE, Goal

KIB = 1 << 10
MIB = 1 << 20
# One byte past each size at which Sennit changes its protocol.
SWEEP_SIZES = tuple(
    sorted(
        [
            1,
            8,
            *(1 << n for n in range(5, 21)),
            4 * MIB,
            16 * MIB,
            64 * MIB,
            *(n * KIB + 1 for n in (4, 32, 64, 128, 1024)),
        ]
    )
)


@dataclass(frozen=True)
class Row:
    name: str
    link: str
    contenders: tuple[Contender, ...]
    arguments: tuple[str, ...] = ()  # The case and its options.
    sizes: tuple[int, ...] = ()
    goal: Goal | None = None
    probes_itself: bool = True  # Its programs measure how far apart the cores are.
    application: Application | None = None  # In place of the arguments.


@dataclass(frozen=True)
class Suite:
    rows: tuple[Row, ...]
    seconds: float  # Of one sample.
    measures_noise: bool = False


def row(
    link: str,
    name: str,
    arguments: str,
    sizes: tuple[int, ...],
    goal: Goal | None,
    contenders: list[Contender],
) -> Row:
    useful = tuple(one for one in contenders if not one.bulk_only or max(sizes) > KIB)
    return Row(name, link, useful, tuple(arguments.split()), sizes, goal)


def pair(link: str, name: str, arguments: str, size: int, goal: Goal | None, *bare: str) -> Row:
    limits = list(map(limit, bare))
    return row(link, f"{link} {name}", arguments, (size,), goal, on_link(link) + limits)


def mpich(name: str, case: str, size: int, goal: Goal) -> Row:
    return row("shm", f"MPICH {name}", case, (size,), goal, under_mpich("bench", 2))


def sweep(link: str, case: str) -> Row:
    bare = limit("ring" if link == "shm" else "socket")
    return row(link, f"{link} {case} sweep", case, SWEEP_SIZES, None, [*on_link(link), bare])


def oversubscribed(mpi: str, contenders: list[Contender]) -> Row:
    name = f"{mpi}, 8 ranks on 2 cores"
    return Row(name, "shm", tuple(contenders), ("exchange",), (8, 64 * KIB), NO_WORSE, probes_itself=False)


def idle_peers(link: str) -> Row:
    provider, api = sennit(link)
    contenders = [replace(one, command=(*one.command, "--idle-peers", "64")) for one in (provider, api)]
    contenders.append(replace(provider, name="Sennit without them", role=Role.PEER))
    goal = Goal("under 10% slower", of_peer=1 / 1.1)
    return row(link, f"{link} latency, 64 idle peers", "latency", (8,), goal, contenders)


def application(name: str, run: Application, ranks: int, command: str) -> Row:
    binding = "core" if ranks <= 2 else "none"
    contenders = tuple(under_system_open_mpi("shm", ranks, command, binding=binding))
    return Row(name, "shm", contenders, goal=NO_WORSE, probes_itself=False, application=run)


def times(factor: float) -> Goal:
    return Goal(f"{factor:g} x", of_peer=factor)


TARGETS = (
    pair("shm", "8 B latency", "latency", 8, Goal("no worse; within 1.3 x limit", 1, 1 / 1.3), "cache-line"),
    pair("shm", "8 B rate", "rate", 8, times(2), "words"),
    pair("shm", "64 KiB", "bandwidth", 64 * KIB, times(2), "ring", "memcpy"),
    pair("shm", "1 MiB", "bandwidth", MIB, times(2.5), "ring", "memcpy"),
    pair("shm", "1 MiB both ways", "exchange", MIB, times(1.3), "ring", "memcpy"),
    pair("shm", "1 MiB over 128 MiB", "bandwidth --span 128MiB", MIB, NO_WORSE, "ring", "memcpy"),
    pair("shm", "fetch-add", "fetch-add", 8, times(1.5)),
    pair("shm", "10,000 in reverse", "reverse --depth 10000", 8, times(10)),
    pair("tcp", "10,000 in reverse", "reverse --depth 10000", 8, times(10)),
    pair("tcp", "8 B latency", "latency", 8, Goal("1.05 x; within 1.15 x limit", 1.05, 1 / 1.15), "socket"),
    pair("tcp", "8 B rate", "rate", 8, times(15), "socket"),
    pair(
        "tcp",
        "64 KiB",
        "bandwidth",
        64 * KIB,
        Goal("1.5 x or 0.95 of limit", 1.5, 0.95, either=True),
        "socket",
    ),
    pair("tcp", "1 MiB", "bandwidth", MIB, Goal("1.1 x; 0.9 of limit", 1.1, 0.9), "socket"),
    row("tcp", "tcp 1 MiB with a key", "bandwidth", (MIB,), Goal("0.8 of limit", of_limit=0.8), with_key()),
    mpich("8 B latency", "latency", 8, NO_WORSE),
    mpich("8 B rate", "rate", 8, NO_WORSE),
    mpich("1 MiB", "bandwidth", MIB, times(2)),
)

PROGRAMS = (
    application("hpcc", applications.hpcc, 2, "hpcc"),
    application("LAMMPS, 2 ranks", applications.lammps, 2, "lmp"),
    application("LAMMPS, 8 ranks on 2 cores", applications.lammps, 8, "lmp"),
    application("GROMACS, 2 ranks", applications.gromacs, 2, "gmx_mpi"),
    application("GROMACS, 8 ranks on 2 cores", applications.gromacs, 8, "gmx_mpi"),
    oversubscribed("MPICH", oversubscribed_mpich(8)),
    oversubscribed("Open MPI", oversubscribed_open_mpi(8)),
    pair("shm", "1 MiB, sender computes 20 ms", "overlap", MIB, Goal("within 10 ms", most_ns=10e6)),
    pair("tcp", "1 MiB, sender computes 20 ms", "overlap", MIB, None),
    idle_peers("shm"),
    idle_peers("tcp"),
)

# The goals are for near cores on shm. Elsewhere, Sennit is to be no worse.
OPEN_MPI = tuple(
    Row(
        f"Open MPI {link} {name}",
        link,
        tuple(under_system_open_mpi(link, 2, program("mpi-kernels"), kernel)),
        ("exchange",),
        (size,),
        Goal(f"{factor:g} x", of_peer=factor, far=NO_WORSE) if link == "shm" and factor > 1 else NO_WORSE,
    )
    for link in ("shm", "tcp")
    for name, kernel, size, factor in (
        ("8 B latency", "ping-pong", 8, 1.2),
        ("8 B rate", "burst", 8, 1.5),
        ("8 B Sendrecv", "sendrecv", 8, 1.25),
        ("empty MPI_Test", "empty-test", 8, 1),
        ("barrier", "barrier", 8, 1.7),
        ("all-reduce, 8 B", "allreduce", 8, 1.7),
        ("all-reduce, 64 KiB", "allreduce", 64 * KIB, 1.1),
        ("all-reduce, 4 MiB", "allreduce", 4 * MIB, 1.5),
        ("halo, 256 KiB", "halo", 256 * KIB, 1.4),
        ("halo, every other double", "strided-halo", 256 * KIB, 2.5),
        ("1 MiB stream", "stream", MIB, 1),
        ("fetch-add", "fetch-add", 8, 1),
    )
)

OPENSHMEM = tuple(
    Row(f"OpenSHMEM {name}", "shm", tuple(under_openshmem()), (case,), (size,), NO_WORSE, probes_itself=False)
    for name, case, size in (
        ("fetch-add", "fetch-add", 8),
        ("8 B put, quiet", "put", 8),
        ("barrier", "barrier", 8),
        ("1 MiB put, quiet", "put", MIB),
    )
)


def pages(link: str, way: str, bound: str, share: float) -> Row:
    goal = Goal(f"{share} of limit", of_limit=share)
    return row(link, f"{link} 100,000 pages, {way}", "get", (4 * KIB,), goal, on_batches(link, way, bound))


def python_row(name: str, contenders: list[Contender], case: str, size: int, goal: Goal) -> Row:
    return Row(name, "shm", tuple(contenders), (case,), (size,), goal, probes_itself=False)


AI = (
    pages("shm", "allocated", "memcpy", 0.8),
    pages("shm", "exposed", "contiguous", 0.7),
    pages("tcp", "exposed", "contiguous", 0.7),
    *(
        python_row(f"PyTorch {name}", in_python("torch_steps.py", "gloo"), case, size, times(factor))
        for name, case, size, factor in (
            ("all-reduce, 8 B", "all-reduce", 8, 15),
            ("all-reduce, 64 KiB", "all-reduce", 64 * KIB, 20),
            ("all-reduce, 1 MiB", "all-reduce", MIB, 8),
            ("all-reduce, 32 MiB", "all-reduce", 32 * MIB, 2.5),
            ("reduce-scatter, all-gather, 8 MiB", "scatter-gather", 8 * MIB, 4),
            ("DDP step", "ddp", 8, 1.2),
        )
    ),
    python_row("Python round trip, 8 B", beside_mpi4py(), "round-trip", 8, NO_WORSE),
    python_row("Dask, 64 MiB", in_python("dask_transfer.py", "tcp"), "transfer", 64 * MIB, times(2)),
)

SUITES = {
    "targets": Suite(TARGETS, seconds=0.06),
    "sweep": Suite(
        tuple(sweep(link, case) for link in ("shm", "tcp") for case in ("latency", "bandwidth")),
        seconds=0.015,
        measures_noise=True,
    ),
    "openmpi": Suite(OPEN_MPI, seconds=0.06),
    "programs": Suite(PROGRAMS, seconds=0.2),
    "openshmem": Suite(OPENSHMEM, seconds=0.1),
    "ai": Suite(AI, seconds=0.3),
}
