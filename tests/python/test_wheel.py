"""Installs the package as users do, in fresh environments outside the checkout. It builds Sennit twice."""

import importlib.util
import os
import shutil
import sys

import pytest
import sennit
from test_manual import ROOT, output_of, program_of

# There is no index to be reached, so the build uses this environment's nanobind and scikit-build-core.
OFFLINE = ["--no-build-isolation", "--no-index", "--no-cache-dir"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What git has or would add, so that a change is tested before it is committed."""
    copy = tmp_path_factory.mktemp("repository")
    for name in output_of(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-mAll"],
    ):
        output_of("git", *words, cwd=copy)
    return copy


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2"))


def new_environment(path, *options):
    output_of(sys.executable, "-m", "venv", *options, path)
    return path / "bin"


def check_installed(programs, has_torch):
    code, output = program_of("README.md")
    assert output_of(programs / "python", "-c", code) == output
    found = output_of(
        programs / "python", "-c", "import importlib.util as it; print(it.find_spec('torch') is not None)"
    )
    assert found == f"{has_torch}\n"
    assert sennit.__version__ in output_of(programs / "sennit", "--version")
    assert output_of(programs / "sennit", "run", "--", "printenv", "FI_PROVIDER_PATH").startswith(
        str(programs.parent)
    )
    if has_torch:
        launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
        assert "step 200" in output_of(programs / "python", *launcher, ROOT / "examples/python/train_ddp.py")


def install_in_both(tmp_path, wheel):
    for name, options in (("bare", []), ("with-torch", ["--system-site-packages"])):
        programs = new_environment(tmp_path / name, *options)
        output_of(programs / "python", "-m", "pip", "install", "--no-index", wheel)
        check_installed(programs, bool(options) and importlib.util.find_spec("torch") is not None)


def test_a_wheel_of_the_root(repository, tmp_path):
    output_of(sys.executable, "-m", "pip", "wheel", *OFFLINE, repository)
    install_in_both(tmp_path, next(tmp_path.glob("sennit-*.whl")))


def test_a_git_url(repository, tmp_path):
    output_of(sys.executable, "-m", "pip", "wheel", *OFFLINE, f"git+file://{repository}")
    install_in_both(tmp_path, next(tmp_path.glob("sennit-*.whl")))
