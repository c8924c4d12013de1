"""The manual's Python blocks, and the example that needs no PyTorch."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def program_of(page):
    """A page's Python blocks are one program, which prints the text blocks that follow them."""
    blocks = re.findall(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    return "".join(code for code, _ in blocks), "".join(output for _, output in blocks)


def output_of(*command, **options):
    program = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert program.returncode == 0, program.stdout + program.stderr
    return program.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/python-tutorial.md"])
def test_a_page_prints_what_it_says(link, page):
    code, output = program_of(page)
    assert output_of(sys.executable, "-c", code) == output


def test_prefill_outlives_a_decode_process(link):
    assert output_of(sys.executable, ROOT / "examples/python/paged_cache.py").splitlines() == [
        "request 0: decode has read 4096000 bytes",
        "request 1: decode has read 4096000 bytes",
        "request 2: decode has died, so its pages are free again",
        "request 2: decode has read 4096000 bytes",
        "request 3: decode has read 4096000 bytes",
        "4096 of 4096 pages are free, and the last decode process ended with 0",
    ]
