"""Runs one parallel job in a sandbox of its own, and judges it."""

import os
import subprocess
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from pathlib import Path

import proof
from tools import HERE, ROOT

# With this in front, MPI uses its own transports.
STOCK = ["env", "--unset=FI_PROVIDER", "--unset=FI_PROVIDER_PATH"]


@dataclass(frozen=True)
class Setting:
    """What the jobs of one run have in common."""

    layout: str
    provider: str
    provider_dir: Path
    scratch: Path

    @property
    def emulated(self) -> bool:
        return self.layout in ("rc", "ud")

    @property
    def nodes(self) -> list[str]:
        if self.emulated:
            return ["localhost"]
        return ["node1", "node2"] if self.layout == "mixed" else ["node1"]

    def sandbox(self) -> list[str]:
        return (
            [str(ROOT / "tests/rdma/guest")]
            if self.emulated
            else [str(HERE / "sandbox"), str(len(self.nodes))]
        )

    def tool(self, name: str) -> Path:
        return self.provider_dir.parents[1] / "bin" / name

    def sennit_run(self) -> list[str]:
        """With this in front, MPI's own messages go over Sennit."""
        return [*STOCK, str(self.tool("sennit")), "run", "--"]

    def environment(self) -> dict[str, str]:
        environment = {"FI_PROVIDER": self.provider}
        if self.provider == "sennit":
            environment |= {"FI_PROVIDER_PATH": str(self.provider_dir), "SENNIT_LOG": "info"}
            if self.layout != "mixed":
                environment["SENNIT_LINKS"] = self.layout
            if self.layout == "ofi":
                environment["SENNIT_OFI_PROVIDER"] = "tcp"
        return environment


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]
    # The processes that open an endpoint, or None if the job ends before they close it and log their traffic.
    ranks: int | None
    # Given all that the job wrote apart from Sennit's log, says whether it reports success.
    succeeded: Callable[[str], bool]
    seconds: int = 180
    environment: dict[str, str] = field(default_factory=dict)
    statuses: Container[int] = (0,)
    # The same on the MPI's own transports. If that fails too, the job is left out.
    on_stock: list[str] | None = None


@dataclass(frozen=True)
class Outcome:
    passed: bool
    reason: str
    output: str


def fails_on_stock(job: Job, setting: Setting) -> bool:
    if job.on_stock is None:
        return False
    return not run(replace(job, command=job.on_stock), replace(setting, provider="stock")).passed


def run(job: Job, setting: Setting) -> Outcome:
    variables = [f"{name}={value}" for name, value in (setting.environment() | job.environment).items()]
    seconds = job.seconds * (5 if setting.emulated else 1)
    with subprocess.Popen(
        [*setting.sandbox(), "env", "--unset=SENNIT_LINKS", *variables, *job.command],
        cwd=setting.scratch,
        env=os.environ | {"GUEST_SECONDS": str(seconds)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as sandbox:
        try:
            stdout, stderr = sandbox.communicate(timeout=seconds + 10 * setting.emulated)
        except subprocess.TimeoutExpired:
            sandbox.kill()
            return Outcome(False, f"timed out after {seconds} s", "".join(sandbox.communicate()))
        finally:
            sandbox.kill()

    output = stdout + stderr
    if sandbox.returncode not in job.statuses:
        return Outcome(False, f"exit status {sandbox.returncode}", output)
    if not job.succeeded(proof.without_log(stdout) + proof.without_log(stderr)):
        return Outcome(False, "its output does not report success", output)
    if "pmix_mca_" in output:
        return Outcome(False, "PMIx complains of a setting that was meant for Open MPI", output)
    if setting.provider != "sennit":
        return Outcome(True, f"on {setting.provider}, not Sennit", output)
    if job.ranks is None:
        used = "opened an endpoint" in output
        return Outcome(used, f"exit status {sandbox.returncode}" if used else "Sennit was not used", output)
    try:
        return Outcome(True, proof.prove(output, setting.layout, job.ranks), output)
    except proof.NotProven as error:
        return Outcome(False, str(error), output)
