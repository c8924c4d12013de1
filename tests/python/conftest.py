import subprocess
import sys
import textwrap

import pytest
import sennit


@pytest.fixture(params=["shm", "tcp"])
def link(request, monkeypatch):
    monkeypatch.setenv("SENNIT_LINKS", request.param)
    return request.param


class Pair:
    def __init__(self):
        self.a, self.b = sennit.Endpoint(), sennit.Endpoint()
        self.to_b, self.to_a = self.a.add_peer(self.b.address), self.b.add_peer(self.a.address)


@pytest.fixture
def pair(link):
    made = Pair()
    yield made
    made.a.abort()
    made.b.abort()


@pytest.fixture
def start():
    """Starts a Python program, which ends with the test at the latest."""
    started = []

    def start_program(source, *arguments):
        command = [sys.executable, "-u", "-c", textwrap.dedent(source), *map(str, arguments)]
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start_program
    for program in started:
        program.kill()
        program.communicate()
