"""Compiles and runs the manual's samples. samples.py says how they are told apart.

The TEST_* variables, which CMakeLists.txt sets, name the compilers and the libraries.
"""

import os
import re
import select
import subprocess
import tempfile
import unittest
from pathlib import Path

from manual import ROOT, read_manual
from samples import SUFFIXES, find_samples, source_of

SAMPLES = find_samples(read_manual())
FRAMES = sorted(path for path in (ROOT / "tests/docs").iterdir() if path.suffix in SUFFIXES.values())
INCLUDE = re.compile(r'^#include "(.*)"', re.MULTILINE)
PAIR = ("server.cpp", "client.cpp")
PATIENCE = 60

# The samples' output is that of the default settings.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SENNIT_")}
ENVIRONMENT["SENNIT_INTERFACES"] = "lo"


def compiler_for(source):
    given = os.environ
    if source.suffix == ".cu":
        host = [f"-ccbin={given['TEST_CUDA_HOST']}"] if given.get("TEST_CUDA_HOST") else []
        return [given["TEST_NVCC"], *host, "-std=c++17", "-arch=sm_90", "-c"]
    language = (
        [given["TEST_CC"], "-std=gnu11"] if source.suffix == ".c" else [given["TEST_CXX"], "-std=c++20"]
    )
    return [*language, "-Wall", "-Wextra", "-Werror", "-pthread", f"-Wl,-rpath,{given['TEST_LIBRARIES']}"]


class Coverage(unittest.TestCase):
    def test_every_fragment_has_a_frame(self):
        included = {name for frame in FRAMES for name in INCLUDE.findall(frame.read_text(encoding="utf-8"))}
        self.assertTrue(SAMPLES.fragments)
        faults = [
            f'{block.place}: give it a main(), or #include "{name}" in a frame in tests/docs'
            for name, block in SAMPLES.fragments.items()
            if name not in included
        ]
        self.assertEqual(len(faults), 0, "\n" + "\n".join(faults))

    def test_no_sample_hides_under_another_label(self):
        self.assertFalse([block.place for block in SAMPLES.mislabelled], "label these c, cpp or cuda")


class Language(unittest.TestCase):
    """What the tests of each language share."""

    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        for name, block in SAMPLES.fragments.items():
            (self.directory / name).parent.mkdir(exist_ok=True)
            (self.directory / name).write_text(source_of(block), encoding="utf-8")
        for name, program in SAMPLES.programs.items():
            (self.directory / name).write_text(program.source(), encoding="utf-8")

    def sources(self, suffix):
        programs = [self.directory / name for name in SAMPLES.programs if name not in PAIR]
        found = [path for path in FRAMES + programs if path.suffix == suffix]
        self.assertTrue(found)
        return found

    def output_of(self, *command, patience=PATIENCE):
        done = subprocess.run(
            command,
            env=ENVIRONMENT,
            cwd=self.directory,
            capture_output=True,
            text=True,
            timeout=patience,
            check=False,
        )
        self.assertEqual(done.returncode, 0, f"{command[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def build(self, source):
        headers = [self.directory, ROOT / "include", os.environ.get("TEST_SHMEM_HEADERS")]
        libraries = [f"-L{os.environ['TEST_LIBRARIES']}", "-lsennit"]
        if re.search(r"#include <shmem", source.read_text(encoding="utf-8")):
            libraries.append("-lsennit-shmem")
        product = self.directory / f"{source.name}.out"
        includes = [f"-I{path}" for path in headers if path]
        self.output_of(*compiler_for(source), *includes, source, *libraries, "-o", product, patience=240)
        return product

    def run_all(self, suffix):
        for source in self.sources(suffix):
            with self.subTest(source.name):
                output = self.output_of(self.build(source))
                if source not in FRAMES and (promised := SAMPLES.programs[source.name].output):
                    self.assertEqual(output, promised)


class Cpp(Language):
    def test_programs_and_frames_run(self):
        self.run_all(".cpp")

    def test_the_server_and_its_client_print_what_the_tutorial_shows(self):
        server, client = (self.build(self.directory / name) for name in PAIR)
        serving = subprocess.Popen(
            [server, "127.0.0.1:0"], env=ENVIRONMENT, stdout=subprocess.PIPE, text=True
        )
        with serving:
            try:
                self.assertTrue(select.select([serving.stdout], [], [], PATIENCE)[0], "the server is silent")
                greeting = serving.stdout.readline()
                self.assertRegex(greeting, r" 127\.0\.0\.1:\d+$")
                port = greeting.split()[-1]
                self.assertEqual(self.output_of(client, port), SAMPLES.programs["client.cpp"].output)
                self.assertEqual(serving.wait(PATIENCE), 0)
                said = greeting.replace(port, "127.0.0.1:7000") + serving.stdout.read()
                self.assertEqual(said, SAMPLES.programs["server.cpp"].output)
            finally:
                serving.kill()


class C(Language):
    def test_programs_and_frames_run(self):
        self.run_all(".c")


class Cuda(Language):
    def test_programs_and_frames_compile(self):
        for source in self.sources(".cu"):
            with self.subTest(source.name):
                self.assertTrue(self.build(source).exists())


if __name__ == "__main__":
    unittest.main()
