"""Holds the source tree to the layers that docs/architecture.md draws."""

import re
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SUFFIXES = {".c", ".cpp", ".cu", ".h", ".hpp", ".py"}
MOST_FILES_IN_A_FOLDER = 20

API = ["include"]
BASE = [*API, "src/base", "src/base/address", "src/base/settings"]
LINK = [*BASE, "src/base/os", "src/link"]
TRANSPORT = [*LINK, "src/link/datagram"]
CORE = ["src/engine", "src/collective"]
PATHS = ["src/link/tcp", "src/link/verbs", "src/link/ofi"]

# What each layer may include besides itself. A file belongs to the longest of these that contains it.
LAYERS: dict[str, list[str]] = {
    "include": [],
    "src/base": [*BASE, "src/base/os"],
    "src/base/address": [*BASE, "src/base/os"],
    "src/base/os": BASE,
    "src/base/settings": BASE,
    "src/link": LINK,
    "src/link/self": LINK,
    "src/link/shm": LINK,
    "src/link/net": LINK,
    "src/link/datagram": LINK,
    "src/link/resume": LINK,
    "src/link/tcp": [*LINK, "src/link/net", "src/link/resume"],
    "src/link/verbs": TRANSPORT,
    "src/link/ofi": TRANSPORT,
    "src/link/stream": [*LINK, "src/link/net", "src/link/resume", "src/link/tcp"],
    "src/engine": [*BASE, "src/link"],
    "src/collective": [*BASE, "src/engine"],
    "src/runtime": [*LINK, *PATHS, *CORE, "src/link/self", "src/link/shm", "src/link/stream"],
    "faces/c": API,
    "faces/libfabric": API,
    "faces/openmpi": API,
    "faces/python": API,
    "faces/shmem": API,
    "cli": [*API, "cli/measure", "cli/support"],
    "cli/measure": [*API, "cli/support"],
    "cli/support": API,
    "bench": [*API, "cli/measure", "cli/support"],
    "examples": API,
}
INCLUDE_ROOTS = ["include", "src", "cli", "bench", "faces/libfabric", "faces/openmpi", "faces/shmem"]
SYSTEM_HEADER = re.compile(
    r"(sys|linux|netinet)/.*|(unistd|fcntl|poll|sched|pthread|dlfcn)\.h|thread|fstream"
)


def sources(folder: str) -> Iterator[Path]:
    return (path for path in sorted((ROOT / folder).rglob("*")) if path.suffix in SUFFIXES)


def includes(path: Path, opening: str) -> list[str]:
    return re.findall(rf'^\s*#\s*include\s*[{opening}]([^">]+)', path.read_text(), re.MULTILINE)


def layer_of(path: Path) -> str:
    return max((layer for layer in LAYERS if path.is_relative_to(ROOT / layer)), key=len, default="no layer")


def resolve(name: str, includer: Path) -> Path | None:
    """Finds the header wherever in the project it is, whether or not the build would."""
    roots = sorted(
        (ROOT / root for root in INCLUDE_ROOTS), key=lambda root: not includer.is_relative_to(root)
    )
    candidates = ((folder / name).resolve() for folder in [includer.parent, *roots])
    return next((path for path in candidates if path.is_file()), None)


def reached_from(path: Path, seen: set[Path]) -> set[Path]:
    for name in includes(path, '"'):
        if (header := resolve(name, path)) and header not in seen:
            seen.add(header)
            reached_from(header, seen)
    return seen


class Layers(unittest.TestCase):
    maxDiff = None

    def test_no_include_goes_against_the_layers(self) -> None:
        faults = []
        checked = 0
        for top in ("include", "src", "faces", "cli", "bench", "examples"):
            for path in sources(top):
                layer = layer_of(path)
                for header in filter(None, (resolve(name, path) for name in includes(path, '"<'))):
                    checked += 1
                    if layer_of(header) not in [layer, *LAYERS.get(layer, [])]:
                        faults.append(f"{path.relative_to(ROOT)} includes {header.relative_to(ROOT)}")
        self.assertGreater(checked, 500)
        self.assertEqual(faults, [])

    def test_the_engine_and_the_collectives_see_no_system_interface(self) -> None:
        seen = {path for folder in CORE for path in sources(folder)}
        for path in list(seen):
            reached_from(path, seen)
        faults = [
            f"{path.relative_to(ROOT)} includes <{name}>"
            for path in sorted(seen)
            for name in includes(path, "<")
            if SYSTEM_HEADER.fullmatch(name)
        ]
        self.assertIn(ROOT / "src/link/link.hpp", seen)
        self.assertEqual(faults, [])
        self.assertEqual([path for path in seen if layer_of(path) == "src/base/os"], [])

    def test_no_folder_is_too_full_to_take_in(self) -> None:
        tops = ("include", "src", "faces", "cli", "bench", "tests")
        sizes = Counter(path.parent.relative_to(ROOT) for top in tops for path in sources(top))
        self.assertEqual(
            {folder: size for folder, size in sizes.items() if size > MOST_FILES_IN_A_FOLDER}, {}
        )


if __name__ == "__main__":
    unittest.main()
