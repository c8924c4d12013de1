"""Compares the libraries with their recorded ABI, or records it.

libsennit is compared by abidiff: its symbols, their signatures and every type that they reach. The types come
from a probe, which is the API's sources built with debug information. OpenSHMEM's signatures are set by its
specification, so only its symbols are compared.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path

SKIPPED = 77
# The functions of abi_roots.cpp, which only the probe has.
PROBE_ONLY = "abi_root"
# Programs only hold pointers to these classes.
OPAQUE = "Impl"
CURE = """\
Unless that only adds to it, programs built against the record may no longer work. Undo the change or, if
docs/install.md allows it, record it: cmake --build --preset release --target record-abi"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def soname(library: Path) -> str:
    return str(re.findall(r"\(SONAME\).*\[(.*)\]", output_of("readelf", "--dynamic", library))[0])


def exports(library: Path) -> set[str]:
    return set(output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split())


def keep_symbols(corpus: ET.Element, exported: set[str]) -> set[str]:
    """Leaves the probe with the symbols that the real library has too, and returns them."""
    kept = set()
    for table in corpus.findall("*[elf-symbol]"):
        for symbol in list(table):
            name = symbol.attrib["name"]
            if name in exported or PROBE_ONLY in name:
                kept.add(name)
            else:
                table.remove(symbol)
    if missing := exported - kept:
        sys.exit(f"abi: the probe lacks {', '.join(sorted(missing))}: see how CMakeLists.txt picks its files")
    return kept


def hide_implementations(corpus: ET.Element) -> None:
    for implementation in corpus.findall(f".//class-decl[@name='{OPAQUE}']"):
        identity = implementation.attrib["id"]
        implementation.clear()
        implementation.attrib.update({"name": OPAQUE, "is-declaration-only": "yes", "id": identity})


def layout_of(element: ET.Element) -> Iterator[ET.Element]:
    """The children without which a declaration is not whole."""
    if element.tag not in ("abi-instr", "namespace-decl"):
        for child in element:
            if child.tag not in ("member-type", "member-function") and child.get("static") != "yes":
                yield child


def keep_reachable(corpus: ET.Element, symbols: set[str]) -> None:
    """Drops what no symbol reaches, which is nine parts in ten and changes with the implementation."""
    declarations = [element for unit in corpus.findall("abi-instr") for element in unit.iter()]
    parents = {child: parent for parent in declarations for child in parent}
    types: dict[str, list[ET.Element]] = {}
    for element in declarations:
        if "id" in element.attrib:
            types.setdefault(element.attrib["id"], []).append(element)

    reached = set()
    pending = [element for element in declarations if element.get("elf-symbol-id") in symbols]
    while pending:
        element = pending.pop()
        if element in reached:
            continue
        reached.add(element)
        pending += layout_of(element)
        for reference in ("type-id", "naming-typedef-id"):
            pending += types.get(element.get(reference, ""), [])
        if element in parents:
            pending.append(parents[element])

    for element in reached:
        element[:] = [child for child in element if child in reached]
    for unit in corpus.findall("abi-instr"):
        if unit not in reached:
            corpus.remove(unit)


def describe(probe: Path, library: Path) -> str:
    """The library's ABI in abidw's XML, with nothing in it of the machine or the build directory."""
    options = ["--exported-interfaces-only", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs"]
    options += ["--no-elf-needed", "--no-parameter-names", "--type-id-style", "hash"]
    corpus = ET.fromstring(output_of("abidw", *options, probe))
    corpus.set("soname", soname(library))
    hide_implementations(corpus)
    keep_reachable(corpus, keep_symbols(corpus, exports(library)))
    for unit in corpus.findall("abi-instr"):
        unit.set("path", Path(unit.attrib["path"]).name)
    ET.indent(corpus, " ")
    return ET.tostring(corpus, encoding="unicode") + "\n"


def list_symbols(library: Path) -> str:
    return "\n".join([soname(library), *sorted(exports(library))]) + "\n"


def keeps_abi(record: Path, current: str) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".abi") as file:
        file.write(current)
        file.flush()
        command = ["abidiff", "--no-default-suppression", str(record), file.name]
        return subprocess.run(command, check=False).returncode == 0


def keeps_symbols(record: Path, current: str) -> bool:
    before, now = set(record.read_text().split()), set(current.split())
    for name in sorted(before ^ now):
        print(f"{record.stem} has {'gained' if name in now else 'lost'} {name}")
    return before == now


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path, help="the directory for this architecture and compiler")
    parser.add_argument("probe", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("shmem", type=Path, nargs="?")
    parser.add_argument("--record", action="store_true", help="replace the record")
    arguments = parser.parse_args()
    records: Path = arguments.records

    if not shutil.which("abidw"):
        print("abi: skipped, since abidw is not installed: run scripts/deps")
        return SKIPPED
    if not arguments.record and not records.is_dir():
        print(f"abi: skipped, since no ABI is recorded for {records.name}")
        return SKIPPED

    parts = [(records / "libsennit.abi", describe(arguments.probe, arguments.library), keeps_abi)]
    if arguments.shmem:
        parts.append((records / "libsennit-shmem.symbols", list_symbols(arguments.shmem), keeps_symbols))

    if arguments.record:
        records.mkdir(parents=True, exist_ok=True)
        for record, current, _ in parts:
            record.write_text(current)
        return 0
    broken = [record.name for record, current, keeps in parts if not keeps(record, current)]
    if broken:
        print(f"abi: the build differs from {' and '.join(broken)}.\n{CURE}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
