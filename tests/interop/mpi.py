"""The MPI libraries, each launched so that all its messages go through one libfabric provider, or the components.

In a layout with two hosts, the ranks alternate between them.
"""

from pathlib import Path

from job import Setting
from tools import HERE, conda_env, debian_program, step

AGENT = str(HERE / "on-node")


class Mpich:
    def __init__(self) -> None:
        self.prefix = conda_env("mpich")
        self.rpath = f"-Wl,-rpath,{self.prefix}/lib"
        self.compiler = [str(self.prefix / "bin/mpicc"), self.rpath]

    def launcher(self, setting: Setting, ranks: int) -> list[str]:
        # Without the second, neighbours use MPICH's own shared memory.
        return [
            "env",
            "MPIR_CVAR_CH4_NETMOD=ofi",
            "MPIR_CVAR_NOLOCAL=1",
            *self.plain_launcher(setting, ranks),
        ]

    def plain_launcher(self, setting: Setting, ranks: int) -> list[str]:
        """It leaves the choice of transport to MPI."""
        # Unless it is given this file, mpiexec makes one in /tmp and leaves it there when a job fails.
        topology = setting.scratch / "topology.xml"
        if not topology.exists():
            step(self.prefix / "bin/lstopo-no-graphics", topology)
        return [
            "env",
            f"HWLOC_XMLFILE={topology}",
            "HWLOC_THISSYSTEM=1",
            str(self.prefix / "bin/mpiexec"),
            *("-launcher", "rsh", "-launcher-exec", AGENT),
            *("-hosts", ",".join(setting.nodes), "-n", str(ranks)),
        ]


class OpenMpi:
    def __init__(self, compiler: Path, mpirun: Path) -> None:
        self.compiler = [str(compiler)]
        self.mpirun = mpirun

    def launcher(self, setting: Setting, ranks: int, **changes: str) -> list[str]:
        parameters = {
            "pml": "cm",
            "mtl": "ofi",
            "btl": "self",
            "mtl_ofi_provider_include": setting.provider,
        }
        return self.plain_launcher(setting, ranks, **parameters | changes)

    def plain_launcher(self, setting: Setting, ranks: int, **more: str) -> list[str]:
        # The hosts share their cores, which Open MPI cannot know.
        parameters = {"plm_rsh_agent": AGENT, "mpi_yield_when_idle": "1"} | more
        return [
            str(self.mpirun),
            *("--allow-run-as-root", "--bind-to", "none", "--map-by", "node", "-n", str(ranks)),
            *("--host", ",".join(f"{node}:{ranks}" for node in setting.nodes)),
            *(word for name, value in parameters.items() for word in ("--mca", name, value)),
        ]


def open_mpi_4() -> OpenMpi:
    return OpenMpi(debian_program("mpicc.openmpi"), debian_program("mpirun.openmpi"))


def open_mpi_5() -> OpenMpi:
    prefix = conda_env("openmpi")
    return OpenMpi(prefix / "bin/mpicc", prefix / "bin/mpirun")


class Components(OpenMpi):
    """The system's Open MPI under `sennit run`, which gives it Sennit's components."""

    def __init__(self) -> None:
        super().__init__(debian_program("mpicc.openmpi"), debian_program("mpirun.openmpi"))

    def launcher(self, setting: Setting, ranks: int, **changes: str) -> list[str]:
        # With this, it cannot fall back to the provider.
        return [*setting.sennit_run(), *self.plain_launcher(setting, ranks, pml="sennit", **changes)]
