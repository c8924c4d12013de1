"""The suites that consist of one program: the example, HPC Challenge, NetPIPE and fi_pingpong."""

import re

from job import Job, Setting
from mpi import Mpich, OpenMpi, open_mpi_4
from tools import HERE, ROOT, conda_env, debian_program, step


def example(setting: Setting, mpi: Mpich | OpenMpi) -> list[Job]:
    program = setting.scratch / "exchange"
    source = ROOT / "examples/mpi/exchange.c"
    step(*mpi.compiler, "-O2", "-Wall", "-Wextra", "-Werror", source, "-o", program)

    def job(ranks: int) -> Job:
        command = [*mpi.launcher(setting, ranks), str(program), "0.02"]
        verdict = f"all checks passed on {ranks} ranks"
        return Job(f"exchange {ranks}", command, ranks, lambda output: verdict in output, seconds=60)

    return [job(2), job(4)]


def hpcc(setting: Setting) -> list[Job]:
    program = debian_program("hpcc")
    # Two ranks on each host, in a grid with a row for each.
    rows = len(setting.nodes)
    grid = (HERE / "hpccinf.txt.in").read_text().replace("@ROWS@", str(rows))
    (setting.scratch / "hpccinf.txt").write_text(grid)

    def succeeded(_: str) -> bool:
        report = setting.scratch / "hpccoutf.txt"
        # hpcc falls back on sizes of its own if it cannot read the input.
        wanted = {"Success=1", "HPL_N=1000", f"HPL_nprow={rows}"}
        return report.exists() and wanted <= set(report.read_text().splitlines())

    command = [*open_mpi_4().launcher(setting, 2 * rows), str(program)]
    return [Job(f"hpcc {2 * rows}", command, 2 * rows, succeeded, seconds=600)]


def netpipe(setting: Setting) -> list[Job]:
    def succeeded(output: str) -> bool:
        return "Integrity check passed" in output and "failed" not in output

    command = [*open_mpi_4().launcher(setting, 2), str(debian_program("NPopenmpi")), "-i"]
    return [Job("NPopenmpi -i", command, 2, succeeded)]


def pingpong(setting: Setting, libfabric: str) -> list[Job]:
    # conda-forge has the library but not the tool, so Debian's tool runs on both.
    environment = {"LD_LIBRARY_PATH": str(conda_env("mpich") / "lib")} if libfabric == "2" else {}
    debian_program("fi_pingpong")

    def succeeded(output: str) -> bool:
        return f"libfabric: {libfabric}." in output and len(re.findall(r"(?m)^1m\s", output)) == 2

    command = [str(HERE / "pingpong-pair"), setting.nodes[-1], "-p", setting.provider, "-e", "rdm", "-c"]
    return [
        Job(f"fi_pingpong {mode}", [*command, "-m", mode], 2, succeeded, environment=environment)
        for mode in ("msg", "tagged")
    ]
