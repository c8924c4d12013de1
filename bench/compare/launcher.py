"""Runs one command with a contender's settings, within a time limit."""

import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .contenders import Contender

# These choose the contender, so the caller's values must not reach it.
SELECTORS = ("FI_PROVIDER", "FI_PROVIDER_PATH", "SENNIT_LINKS", "UCX_TLS")
TUNING = ("FI_", "SENNIT_", "UCX_", "MPIR_", "OMPI_", "GLIBC_TUNABLES", "LD_PRELOAD")


def inherited_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in SELECTORS}


def inherited_tuning() -> list[str]:
    return [f"{name}={value}" for name, value in inherited_environment().items() if name.startswith(TUNING)]


@dataclass(frozen=True)
class Outcome:
    output: str
    failure: str | None


@dataclass(frozen=True)
class Launcher:
    directories: dict[str, Path]  # For the names in braces.

    def run(
        self, contender: Contender, arguments: list[str], seconds: int, cwd: Path | None = None
    ) -> Outcome:
        command = [word.format_map(self.directories) for word in contender.command] + arguments
        settings = {name: value.format_map(self.directories) for name, value in contender.settings.items()}
        try:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=inherited_environment() | settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        except FileNotFoundError:
            return Outcome("", f"{Path(command[0]).name} is not built or not installed")
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            stop(process)
            return Outcome("", f"not finished after {seconds} s")
        if process.returncode == 0:
            return Outcome(output, None)
        complaints = (line.strip() for line in (errors + output).splitlines() if line.strip("-= "))
        return Outcome(output, next(complaints, f"exit status {process.returncode}"))


def stop(process: subprocess.Popen[str]) -> None:
    # SIGTERM comes first so that an MPI's launcher ends its ranks, which are in other process groups.
    for how in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, how)
            process.wait(timeout=2)
