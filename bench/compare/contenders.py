"""The libraries and limits that are measured, each with the settings that suit it.

In commands and settings, {build}, {mpich}, {openmpi}, {python} and {mpi4py} stand for those directories.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path


class Role(Enum):
    SENNIT = auto()  # Through the provider, which the targets are for.
    API = auto()
    PEER = auto()
    LIMIT = auto()


@dataclass(frozen=True)
class Contender:
    name: str
    role: Role
    command: tuple[str, ...]
    settings: Mapping[str, str] = field(default_factory=dict)
    bulk_only: bool = False  # Its settings change nothing for small messages.

    def tuned(self, how: str, **settings: str) -> "Contender":
        """A variant for large messages. Which variant is fastest depends on the size and the machine."""
        return replace(
            self, name=f"{self.name}, {how}", settings={**self.settings, **settings}, bulk_only=True
        )

    def again(self) -> "Contender":
        return replace(self, name=f"{self.name} (again)")


PROVIDER = {"FI_PROVIDER_PATH": "{build}/lib/libfabric", "FI_PROVIDER": "sennit"}
LIBFABRIC_2 = {"LD_LIBRARY_PATH": "{mpich}/lib"}
# UCX's default way of hooking mmap adds 0.4 s to the start of each program that loads it.
UCX_START = {"UCX_MEM_MMAP_HOOK_MODE": "reloc"}
UCX_SHM = {"UCX_TLS": "sm,self"}
UCX_COPYING = {"UCX_TLS": "posix,self"}
UCX_EAGER = {"UCX_RNDV_THRESH": "inf"}
UCX_LARGE_SEGMENTS = {**UCX_COPYING, **UCX_EAGER, "UCX_MM_SEG_SIZE": "32k"}
UCX_TCP_SEGMENTS = {"UCX_TCP_TX_SEG_SIZE": "256k", "UCX_TCP_RX_SEG_SIZE": "256k"}
MPIRUN = ("--allow-run-as-root", "--oversubscribe")
OPEN_MPI_ON_UCX = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
OPEN_MPI_ON_SENNIT = {"OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi", "OMPI_MCA_btl": "self", **PROVIDER}


def program(name: str) -> str:
    return "{build}/bench/sennit-" + name


def limit(name: str) -> Contender:
    return Contender(f"bare {name}", Role.LIMIT, (program("limits"), name))


def sennit(link: str) -> list[Contender]:
    # On shm every link stays on, as it is for users.
    links = {"SENNIT_LINKS": "tcp"} if link == "tcp" else {}
    return [
        Contender("Sennit", Role.SENNIT, (program("fabric-bench"), "sennit"), PROVIDER | LIBFABRIC_2 | links),
        Contender("Sennit API", Role.API, (program("api-bench"),), links),
    ]


def with_key() -> list[Contender]:
    keyed = [replace(one, settings={**one.settings, "SENNIT_KEY": "a benchmark's"}) for one in sennit("tcp")]
    return [*keyed, limit("tls")]


def libfabric(provider: str) -> Contender:
    return Contender(f"libfabric {provider}", Role.PEER, (program("fabric-bench"), provider), LIBFABRIC_2)


def ucx(settings: dict[str, str]) -> Contender:
    return Contender("UCX", Role.PEER, (program("ucx-bench"),), UCX_START | settings)


def open_mpi_command(name: str, ranks: int) -> tuple[str, ...]:
    return (
        "{openmpi}/bin/mpirun",
        *MPIRUN,
        "--bind-to",
        "none",
        "-n",
        str(ranks),
        program(f"openmpi-{name}"),
    )


def own_btl(btl: str) -> dict[str, str]:
    return {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": f"self,{btl}", "OMPI_MCA_btl_tcp_if_include": "lo"}


def open_mpi(btl: str) -> Contender:
    # Otherwise its one-sided operations could go through UCX.
    settings = UCX_START | own_btl(btl) | {"OMPI_MCA_osc": "^ucx"}
    return Contender(f"Open MPI {btl}", Role.PEER, open_mpi_command("bench", 2), settings)


def on_link(link: str) -> list[Contender]:
    """Sennit and its peers."""
    if link == "tcp":
        tcp = ucx({"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"})
        variants = [
            tcp.tuned("large segments", **UCX_TCP_SEGMENTS),
            tcp.tuned("eager", **UCX_TCP_SEGMENTS, **UCX_EAGER),
        ]
        return [*sennit(link), libfabric("tcp"), tcp, *variants, open_mpi("tcp")]
    return [
        *sennit(link),
        libfabric("shm"),
        libfabric("shm").tuned("no CMA", FI_SHM_DISABLE_CMA="1"),
        libfabric("sm2"),
        ucx(UCX_SHM),
        ucx(UCX_SHM).tuned("no CMA", **UCX_COPYING),
        ucx(UCX_SHM).tuned("eager", **UCX_LARGE_SEGMENTS),
        open_mpi("sm"),
    ]


def under_mpich(name: str, ranks: int) -> list[Contender]:
    def on(transport: str, netmod: str, settings: dict[str, str], role: Role = Role.PEER) -> Contender:
        command = ("{mpich}/bin/mpiexec", "-n", str(ranks), program(f"mpich-{name}"))
        only_netmod = {"MPIR_CVAR_CH4_NETMOD": netmod, "MPIR_CVAR_NOLOCAL": "1"}
        return Contender(f"MPICH on {transport}", role, command, UCX_START | only_netmod | settings)

    on_ucx = on("UCX", "ucx", UCX_SHM)
    on_own = on("its own shm", "ucx", UCX_SHM | {"MPIR_CVAR_NOLOCAL": "0"})
    on_libfabric = on("libfabric shm", "ofi", {"FI_PROVIDER": "shm"})
    return [
        on("Sennit", "ofi", PROVIDER, Role.SENNIT),
        on_ucx,
        on_ucx.tuned("no CMA", **UCX_COPYING),
        on_ucx.tuned("eager", **UCX_LARGE_SEGMENTS),
        on_own,
        on_own.tuned("CMA", MPIR_CVAR_CH4_CMA_ENABLE="1"),
        on_libfabric,
        on_libfabric.tuned("no CMA", FI_SHM_DISABLE_CMA="1"),
    ]


def oversubscribed_mpich(ranks: int) -> list[Contender]:
    # It yields after every poll, but not within its own shared-memory collectives.
    yielding = {"MPIR_CVAR_DEVICE_COLLECTIVES": "none"}
    return [replace(one, settings={**one.settings, **yielding}) for one in under_mpich("stencil", ranks)]


def oversubscribed_open_mpi(ranks: int) -> list[Contender]:
    command = open_mpi_command("stencil", ranks)
    yielding = UCX_START | {"OMPI_MCA_mpi_yield_when_idle": "1"}
    return [
        Contender("Open MPI on Sennit", Role.SENNIT, command, yielding | OPEN_MPI_ON_SENNIT),
        Contender("Open MPI sm", Role.PEER, command, yielding | own_btl("sm")),
        Contender("Open MPI on UCX", Role.PEER, command, yielding | OPEN_MPI_ON_UCX | UCX_SHM),
    ]


def under_openshmem() -> list[Contender]:
    launcher = open_mpi_command("", 2)[:-1]
    older = ("mpirun.openmpi", *launcher[1:], program("oshmem4-bench"))
    return [
        Contender("Sennit OpenSHMEM", Role.SENNIT, (*launcher, program("shmem-bench"))),
        Contender("oshmem 5", Role.PEER, (*launcher, program("oshmem-bench")), UCX_START | UCX_SHM),
        Contender("oshmem 4", Role.PEER, older, UCX_START | UCX_SHM),
    ]


def under_system_open_mpi(link: str, ranks: int, *words: str, binding: str = "none") -> list[Contender]:
    """The system's Open MPI is the one that has the internal headers, which Sennit's components need."""
    command = ("mpirun.openmpi", *MPIRUN, "--bind-to", binding, "-n", str(ranks), *words)
    # Open MPI counts the machine's cores, and not the two that the ranks may use.
    common = UCX_START | {"OMPI_MCA_mpi_yield_when_idle": str(int(ranks > 2))}
    run = ("{build}/bin/sennit", "run", "--", *command)
    if link == "tcp":
        # Otherwise a window would be in shared memory.
        windows = {"OMPI_MCA_osc": "^sm,ucx"}
        run = (*run[:4], "--mca", "osc", "sennit", *run[4:])
        return [
            Contender("Sennit", Role.SENNIT, run, common | {"SENNIT_LINKS": "tcp"}),
            Contender("its own TCP", Role.PEER, command, common | own_btl("tcp") | windows),
        ]
    # Open MPI 5 takes vader for sm.
    own = Contender("its own shm", Role.PEER, command, common | own_btl("vader"))
    return [
        Contender("Sennit", Role.SENNIT, run, common),
        own,
        Contender("its UCX", Role.PEER, command, common | OPEN_MPI_ON_UCX | UCX_SHM),
    ]


def on_batches(link: str, way: str, bound: str) -> list[Contender]:
    links = {"SENNIT_LINKS": "tcp"} if link == "tcp" else {}
    return [
        Contender("Sennit", Role.SENNIT, (program("batch-bench"), way), links),
        Contender(bound, Role.LIMIT, (program("batch-bench"), bound), links),
    ]


def in_python(script: str, peer: str, *interpreter: str) -> list[Contender]:
    command = (
        *(interpreter or ["{python}/bin/python"]),
        "-B",
        str(Path(__file__).parents[1] / "python" / script),
    )
    package = {"PYTHONPATH": "{build}/python"}
    return [
        Contender("Sennit", Role.SENNIT, (*command, "sennit"), package),
        Contender(peer, Role.PEER, (*command, peer), package),
    ]


def beside_mpi4py() -> list[Contender]:
    launcher = ("{mpi4py}/bin/mpirun", *MPIRUN, "--bind-to", "core", "-n", "2", "{mpi4py}/bin/python")
    ours, theirs = in_python("round_trip.py", "mpi4py", *launcher)
    return [
        ours,
        replace(theirs, name="mpi4py on Open MPI sm", settings={**theirs.settings, **own_btl("sm")}),
        replace(theirs, name="mpi4py on UCX", settings={**theirs.settings, **OPEN_MPI_ON_UCX, **UCX_SHM}),
    ]
