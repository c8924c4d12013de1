"""Runs the built `sennit` command in a scratch directory."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path

SENNIT = os.path.abspath(os.environ["COMMAND_UNDER_TEST"])
DEADLINE = 60
FAILED, BAD_INPUT, NO_PEER = 1, 2, 3
ROOT = Path(__file__).resolve().parents[2]


def conda_prefix(name: str) -> Path:
    """Of an environment that was made before the sandbox cut the network off."""
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        raise unittest.SkipTest("none of micromamba, mamba and conda is installed")
    return Path(subprocess.check_output([ROOT / "scripts/conda-env", name], text=True).strip())


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)

    def spawn(self, *command: str, **settings: str) -> "subprocess.Popen[str]":
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SENNIT_")}
        process = subprocess.Popen(
            command,
            cwd=self.scratch,
            env={**inherited, "SENNIT_INTERFACES": "lo", **settings},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def start(self, *arguments: str, under: Sequence[str] = (), **settings: str) -> "subprocess.Popen[str]":
        return self.spawn(*under, SENNIT, "bench", *arguments, **settings)

    def sennit(self, *arguments: str, under: Sequence[str] = (), **settings: str) -> "subprocess.Popen[str]":
        """With every interface, and so for suites that run in a sandbox."""
        return self.spawn(*under, SENNIT, *arguments, **{"SENNIT_INTERFACES": "all", **settings})

    def findings(self, process: "subprocess.Popen[str]", code: int = 0) -> list[dict[str, str]]:
        """Of `doctor --json` or `ping --json`."""
        output, errors = process.communicate(timeout=DEADLINE)
        self.assertEqual(process.returncode, code, output + errors)
        report = json.loads(output)
        self.assertEqual(report["ok"], code == 0)
        return list(report["findings"])

    def expect(
        self, findings: list[dict[str, str]], check: str, verdict: str, fact: str = "", cure: str = ""
    ) -> str:
        """Returns the cure of the first finding like that."""
        for it in findings:
            if (it["check"], it["verdict"]) == (check, verdict) and fact in it["fact"] and cure in it["cure"]:
                return it["cure"]
        self.fail(f"no {verdict} of {check} with {fact!r} and {cure!r} in {json.dumps(findings, indent=1)}")

    def await_line(self, process: "subprocess.Popen[str]", text: str) -> str:
        for line in process.stderr or ():
            if text in line:
                return line
        self.fail(f"it ended without saying {text!r}")

    def succeeds(self, process: "subprocess.Popen[str]") -> str:
        output, errors = process.communicate(timeout=DEADLINE)
        self.assertEqual(process.returncode, 0, errors)
        return output

    def fails(self, process: "subprocess.Popen[str]", code: int, message: str) -> str:
        _, errors = process.communicate(timeout=DEADLINE)
        self.assertEqual(process.returncode, code, errors)
        self.assertIn(message, errors)
        return errors
