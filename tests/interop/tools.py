"""Finds the outside tools that the suites need, and runs their set-up steps."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CACHE = Path(os.environ.get("TEST_CACHE_DIR") or ROOT / ".cache").resolve()
SKIPPED = 77


class Skip(Exception):
    """This machine cannot run the suite."""


class SetupError(Exception):
    pass


def step(*command: str | Path, cwd: Path | None = None) -> str:
    """Returns the standard output of a set-up command, which is silent unless it fails."""
    words = [str(word) for word in command]
    # conda-forge's wrappers default to a compiler of its own, which the environments lack.
    environment = os.environ | {"MPICH_CC": "gcc", "OMPI_CC": "gcc"}
    done = subprocess.run(
        words, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode == SKIPPED:
        raise Skip(done.stderr.strip())
    if done.returncode != 0:
        raise SetupError(f"{' '.join(words)} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout.strip()


@contextmanager
def locked(tree: Path) -> Iterator[None]:
    """Keeps other runs from building in a directory of the cache."""
    tree.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{tree}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def conda_env(name: str) -> Path:
    return Path(step(ROOT / "scripts/conda-env", name))


def debian_program(name: str) -> Path:
    path = shutil.which(name)
    if path is None:
        raise Skip(f"{name} is not installed; scripts/deps installs it where it can use apt")
    return Path(path)
