"""Runs one parallel job in a sandbox of its own, and judges it."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import proof
from tools import HERE


@dataclass(frozen=True)
class Setting:
    """What the jobs of one run have in common."""

    layout: str
    provider: str
    provider_dir: Path
    scratch: Path

    @property
    def nodes(self) -> list[str]:
        return ["node1", "node2"] if self.layout == "mixed" else ["node1"]

    def environment(self) -> dict[str, str]:
        environment = os.environ | {"FI_PROVIDER": self.provider}
        environment.pop("SENNIT_LINKS", None)
        if self.provider == "sennit":
            environment |= {"FI_PROVIDER_PATH": str(self.provider_dir), "SENNIT_LOG": "info"}
            if self.layout != "mixed":
                environment["SENNIT_LINKS"] = self.layout
        return environment


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]
    # The processes that open an endpoint.
    ranks: int
    # Given all that the job wrote apart from Sennit's log, says whether it reports success.
    succeeded: Callable[[str], bool]
    seconds: int = 180
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    passed: bool
    reason: str
    output: str


def run(job: Job, setting: Setting) -> Outcome:
    with subprocess.Popen(
        [str(HERE / "sandbox"), str(len(setting.nodes)), *job.command],
        cwd=setting.scratch,
        env=setting.environment() | job.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as sandbox:
        try:
            stdout, stderr = sandbox.communicate(timeout=job.seconds)
        except subprocess.TimeoutExpired:
            sandbox.kill()
            return Outcome(False, f"timed out after {job.seconds} s", "".join(sandbox.communicate()))
        finally:
            sandbox.kill()

    output = stdout + stderr
    if sandbox.returncode != 0:
        return Outcome(False, f"exit status {sandbox.returncode}", output)
    if not job.succeeded(stdout + proof.without_log(stderr)):
        return Outcome(False, "its output does not report success", output)
    if setting.provider != "sennit":
        return Outcome(True, f"on {setting.provider}, not Sennit", output)
    try:
        return Outcome(True, proof.prove(stderr, setting.layout, job.ranks), output)
    except proof.NotProven as error:
        return Outcome(False, str(error), output)
