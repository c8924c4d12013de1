"""The suites that consist of one program: the examples, HPC Challenge, NetPIPE and fi_pingpong."""

import re
import sys
from dataclasses import replace

from job import Job, Setting
from mpi import Mpich, OpenMpi, open_mpi_4
from tools import HERE, ROOT, conda_env, debian_program, step


def compile_example(setting: Setting, mpi: Mpich | OpenMpi, name: str) -> str:
    program = setting.scratch / name
    step(*mpi.compiler, "-O2", "-Wall", "-Wextra", "-Werror", ROOT / f"examples/mpi/{name}.c", "-o", program)
    return str(program)


def example_job(name: str, command: list[str], ranks: int, seconds: int = 60) -> Job:
    verdict = f"all checks passed on {ranks} ranks"
    return Job(name, command, ranks, lambda output: verdict in output, seconds=seconds)


def example(setting: Setting, mpi: Mpich | OpenMpi) -> list[Job]:
    program = compile_example(setting, mpi, "exchange")
    return [
        example_job(f"exchange {ranks}", [*mpi.launcher(setting, ranks), program, "0.02"], ranks)
        for ranks in ((3,) if setting.emulated else (2, 4))
    ]


def windows(setting: Setting, mpi: OpenMpi) -> list[Job]:
    program = compile_example(setting, mpi, "windows")
    # Messages go over Open MPI's own TCP, so whatever Sennit's log shows came from the btl.
    btl_alone = {
        "pml": "ob1",
        "mtl": "^ofi",
        "btl": "self,tcp,ofi",
        "btl_tcp_if_include": "10.0.0.0/24" if setting.layout == "mixed" else "lo",
    }
    # Before 5.0.10, Open MPI 5 starts its btls only if ob1 is a candidate.
    btl_and_mtl = {"pml": "^ucx", "pml_ob1_priority": "1", "btl": "self,ofi"}

    def job(ranks: int, how: str, changes: dict[str, str]) -> Job:
        command = [*mpi.launcher(setting, ranks, osc="rdma", **changes), program]
        return example_job(f"windows {ranks}, {how}", command, ranks)

    return [job(4, "btl alone", btl_alone), job(3, "btl and mtl", btl_and_mtl)]


def hpcc(setting: Setting, mpi: OpenMpi, order: int = 1000) -> list[Job]:
    program = debian_program("hpcc")
    # Two ranks on each host, in a grid with a row for each.
    rows = len(setting.nodes)
    grid = (HERE / "hpccinf.txt.in").read_text().replace("@ROWS@", str(rows))
    order = 100 if setting.emulated else order
    (setting.scratch / "hpccinf.txt").write_text(grid.replace("\n1000 ", f"\n{order} "))

    def succeeded(report: str) -> bool:
        # hpcc falls back on sizes of its own if it cannot read the input.
        return {"Success=1", f"HPL_N={order}", f"HPL_nprow={rows}"} <= set(report.splitlines())

    with_report = ["sh", "-c", '"$@" && cat hpccoutf.txt', "sh"]
    command = [*with_report, *mpi.launcher(setting, 2 * rows), str(program)]
    return [Job(f"hpcc {2 * rows}", command, 2 * rows, succeeded, seconds=600)]


def unsteady_hpcc(setting: Setting, mpi: OpenMpi) -> list[Job]:
    debian_program("nft")
    (job,) = hpcc(setting, mpi, order=1200)

    def meeting(trouble: str, report: str) -> Job:
        return replace(
            job,
            name=f"{job.name} with {trouble}",
            command=[sys.executable, str(HERE / "unsteady.py"), trouble, *job.command],
            succeeded=lambda output: (
                job.succeeded(output) and bool(re.search(f"the job met {report}", output))
            ),
        )

    return [meeting("resets", r"\d\d+ resets"), meeting("outage", "an outage")]


def netpipe(setting: Setting) -> list[Job]:
    def succeeded(output: str) -> bool:
        return "Integrity check passed" in output and "failed" not in output

    command = [*open_mpi_4().launcher(setting, 2), str(debian_program("NPopenmpi")), "-i"]
    return [Job("NPopenmpi -i", command, 2, succeeded)]


def pingpong(setting: Setting, newest: bool) -> list[Job]:
    # The newest libfabric comes without the tool, so the installed tool runs on both.
    environment = {"LD_PRELOAD": str(conda_env("mpich") / "lib/libfabric.so.1")} if newest else {}
    debian_program("fi_pingpong")

    def succeeded(output: str) -> bool:
        version = "libfabric: 2.6." if newest else "libfabric: "
        return version in output and len(re.findall(r"(?m)^1m\s", output)) == 2

    command = [
        *("sh", "-c", 'fi_info --version && "$@"', "sh"),
        *(str(HERE / "pair"), setting.nodes[-1]),
        *("fi_pingpong", "-p", setting.provider, "-e", "rdm", "-c"),
    ]
    return [
        Job(f"fi_pingpong {mode}", [*command, "-m", mode], 2, succeeded, environment=environment)
        for mode in ("msg", "tagged")
    ]
