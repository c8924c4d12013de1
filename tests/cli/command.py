"""Runs the built `sennit` command in a scratch directory."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path

SENNIT = os.path.abspath(os.environ["COMMAND_UNDER_TEST"])
DEADLINE = 60
FAILED, BAD_INPUT, NO_PEER = 1, 2, 3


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
