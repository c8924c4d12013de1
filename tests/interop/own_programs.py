"""The suites of Sennit's own test programs, which are the C files beside this one."""

import shlex
from collections.abc import Container
from dataclasses import replace

from job import STOCK, Job, Setting
from mpi import Components, Mpich, OpenMpi
from programs import compile_example, example_job
from tools import HERE, step

FLAGS = ("-O1", "-Wall", "-Wextra", "-Werror")
ANY_FAILURE = range(1, 256)
# The first four are the orders of starting and ending. The others leave one library to the exit, use them
# in turn, or never start MPI.
ORDERS = ("MSsm", "MSms", "SMsm", "SMms", "MSm", "SMm", "SsMm", "Ss", "MSsSsm", "SMsSms")


def failing_job(name: str, command: list[str], statuses: Container[int]) -> Job:
    return Job(name, command, None, lambda output: "rank 0 leaves" in output, seconds=60, statuses=statuses)


def compile_patterns(setting: Setting, mpi: Mpich | OpenMpi) -> str:
    program = setting.scratch / "patterns"
    step(*mpi.compiler, *FLAGS, HERE / "patterns.c", "-o", program)
    return str(program)


def patterns(setting: Setting, mpi: Mpich | OpenMpi) -> list[Job]:
    program = compile_patterns(setting, mpi)

    def command(ranks: int, words: str) -> list[str]:
        return [*mpi.launcher(setting, ranks), program, *words.split()]

    finishing = [
        (2, "send_first"),
        (3, "send_first"),
        (3, "chain"),
        (2, "busy_receiver 1"),
        (2, "many_isends"),
    ]
    late = example_job("late on 2", command(2, "late"), 2, seconds=180)
    if isinstance(mpi, Mpich):
        late = replace(late, ranks=None)  # Hydra may end a rank before it has logged its close.
    # The launchers differ on whether an exit without MPI_Finalize is a failure, and on whose status they give.
    failing: dict[str, Container[int]] = {"abort_7": [7], "exit_1": ANY_FAILURE, "exit_0": range(256)}
    if isinstance(mpi, Mpich) and setting.layout == "mixed":
        # After an exit with 0, Hydra ends only that host's ranks, on any provider. The one that sleeps stays.
        del failing["exit_0"]
    return [
        *(
            example_job(f"{words} on {ranks}", command(ranks, words), ranks, seconds=180)
            for ranks, words in finishing
        ),
        late,
        *(failing_job(name, command(3, name), statuses) for name, statuses in failing.items()),
    ]


def never_received(setting: Setting, mpi: Mpich | OpenMpi) -> list[Job]:
    command = [*mpi.launcher(setting, 2), compile_patterns(setting, mpi), "never_received"]
    return [example_job("never_received", command, 2)]


def busy_receiver(setting: Setting, mpi: Mpich | OpenMpi) -> list[Job]:
    command = [*mpi.launcher(setting, 2), compile_patterns(setting, mpi), "busy_receiver", "40"]
    return [example_job("busy_receiver 40", command, 2, seconds=120)]


def components(setting: Setting) -> list[Job]:
    mpi = Components()
    program = str(setting.scratch / "components")
    step(*mpi.compiler, *FLAGS, "-pthread", HERE / "components.c", "-o", program)
    spawn = [*mpi.launcher(setting, 2), "--oversubscribe", program, "spawn"]
    return [
        example_job("components on 5", [*mpi.launcher(setting, 5), program], 5),
        example_job("components on 2, with threads", [*mpi.launcher(setting, 2), program, "threads"], 2),
        replace(example_job("spawn", spawn, 2), ranks=3),
    ]


def gpu_buffers(setting: Setting) -> list[Job]:
    mpi = Components()
    program = str(setting.scratch / "gpu_buffers")
    mock = setting.provider_dir.parents[1] / "tests/gpu/mock"
    driver = (f"-L{mock}", f"-Wl,-rpath,{mock}", "-lcuda")
    step(*mpi.compiler, *FLAGS, HERE / "gpu_buffers.c", *driver, "-o", program)
    command = [*mpi.launcher(setting, 3), "env", "TEST_GPU_GUARDED=1", program]
    return [example_job("GPU buffers on 3", command, 3)]


def fallback(setting: Setting, mpi: OpenMpi) -> list[Job]:
    """For an Open MPI that has no components."""
    command = [
        *setting.sennit_run(),
        *mpi.plain_launcher(setting, 2),
        compile_example(setting, mpi, "exchange"),
    ]
    # The job's output lacks Sennit's log.
    counted = [
        "sh",
        "-c",
        '"$@" 2>log; cat log >&2; echo said $(grep -c "will use Sennit.s libfabric" log)',
        "sh",
    ]
    return [
        Job(
            "fallback",
            [*counted, *command, "0.02"],
            2,
            lambda output: "passed on 2 ranks\nsaid 1\n" in output,
        )
    ]


def compile_hybrid(setting: Setting, mpi: Mpich | OpenMpi) -> str:
    program = setting.scratch / "hybrid"
    # The wrapper's own directories come first, so Open MPI's shmem.h is not taken.
    words = shlex.split(step(setting.tool("sennit-oshcc"), "--show", *FLAGS, HERE / "hybrid.c"))
    step(*mpi.compiler, *words[1:], "-o", program)
    return str(program)


def hybrid(setting: Setting, mpi: Mpich | OpenMpi, orders: tuple[str, ...]) -> list[Job]:
    program = compile_hybrid(setting, mpi)
    launcher = mpi.plain_launcher(setting, 2)
    return [
        example_job(f"{order}, {how}", [*front, *launcher, program, order], 2)
        for how, front in (("stock MPI", STOCK), ("sennit run", setting.sennit_run()))
        for order in orders
    ]


def slurm(setting: Setting, mpi: Mpich | OpenMpi, interface: str) -> list[Job]:
    cluster = [str(HERE / "slurm"), ",".join(setting.nodes)]
    step(*setting.sandbox(), *cluster, "true")
    srun = ["srun", f"--mpi={interface}", "--input=none", "--distribution=cyclic"]
    # The ranks share their cores, which Open MPI cannot know.
    start = [*cluster, *setting.sennit_run(), "env", "OMPI_MCA_mpi_yield_when_idle=1", *srun]
    start += [f"--nodes={len(setting.nodes)}", "--ntasks=3"]
    program = compile_hybrid(setting, mpi)
    return [
        example_job("exchange", [*start, compile_example(setting, mpi, "exchange"), "0.02"], 3),
        *(example_job(order, [*start, program, order], 3) for order in ORDERS),
        *(failing_job(order, [*start, program, order], [7]) for order in ("MSX", "SMX")),
        # Slurm's PMI-1 has no status for an abort.
        failing_job("SMA", [*start, program, "SMA"], ANY_FAILURE),
    ]
