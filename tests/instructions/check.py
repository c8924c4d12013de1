"""Counts the instructions of a small message's send and receive, and compares them with budget.json."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

BUDGET = Path(__file__).with_name("budget.json")
# The C library picks its memcpy by the processor.
MARGIN = 0.03
RECORD = "cmake --build --preset release --target record-instructions"
SKIPPED = 77
DUMP = re.compile(r"^desc: Trigger: Client Request: (\w+) (\d+)$.*?^totals: (\d+)$", re.MULTILINE | re.DOTALL)


def count_instructions(program: str) -> dict[str, float]:
    """For each message, in the median window: few windows include any of the work that the clock brings."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("SENNIT_", "FI_"))
    }
    with tempfile.NamedTemporaryFile("r") as dumps:
        options = ["--tool=callgrind", "--quiet", "--instr-atstart=no", "--combine-dumps=yes"]
        command = ["valgrind", *options, f"--callgrind-out-file={dumps.name}", program]
        subprocess.run(command, env=environment | {"SENNIT_LINKS": "shm"}, check=True, timeout=150)
        found = DUMP.findall(Path(dumps.name).read_text())
    if not found:
        sys.exit("callgrind wrote no counts")
    windows = defaultdict(list)
    for name, messages, instructions in found:
        windows[name].append(int(instructions) / int(messages))
    return {name: round(statistics.median(counts), 1) for name, counts in windows.items()}


def check(program: str, build: str) -> int:
    budget = json.loads(BUDGET.read_text())
    if budget["build"] != build:
        print(f"skipped: the budget was recorded for {budget['build']}, and this build is {build}")
        return SKIPPED
    counts = count_instructions(program)
    over = False
    for name, recorded in budget["instructions"].items():
        print(f"{name}: {counts[name]} instructions a message, against {recorded} recorded")
        over |= counts[name] > recorded * (1 + MARGIN)
    if over:
        print(f"That is over {MARGIN:.0%} more. If the cost is worth it, record it with: {RECORD}")
    return int(over)


def record(program: str, build: str) -> int:
    BUDGET.write_text(
        json.dumps({"build": build, "instructions": count_instructions(program)}, indent=2) + "\n"
    )
    print(BUDGET.read_text(), end="")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the build of windows.cpp")
    parser.add_argument("build", help="its compiler, architecture and build type")
    parser.add_argument("--record", action="store_true", help="make the present counts the budget")
    arguments = parser.parse_args()
    try:
        return (record if arguments.record else check)(arguments.program, arguments.build)
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"cannot count instructions: {error}")


if __name__ == "__main__":
    sys.exit(main())
