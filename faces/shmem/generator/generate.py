"""Writes the headers and the definitions of the routines in table.py.

usage: generate.py DIRECTORY
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from table import FAMILIES, OLD_CONSTANTS, TYPES, Family

NOTICE = "/* Generated from Sennit's table of routines. */"
PRELUDE = r"""
#define SHMEM_NORETURN_ __attribute__((__noreturn__))
#define SHMEM_FIRST_OF_(first, ...) first
#define SHMEM_SECOND_OF_(first, second, ...) second
#define SHMEM_FIRST_(...) (SHMEM_FIRST_OF_(__VA_ARGS__, 0))
#define SHMEM_SECOND_(...) (SHMEM_SECOND_OF_(__VA_ARGS__, 0))
"""


@dataclass(frozen=True)
class Routine:
    name: str
    result: str
    parameters: str
    body: str
    on_context: bool

    def signature(self, name: str) -> str:
        return f"{self.result} {name}({self.parameters or 'void'})"

    def declaration(self, prefix: str = "") -> str:
        return f"{self.marks()}{self.signature(prefix + self.name)};"

    def marks(self) -> str:
        return "__extension__ " if "_Complex" in self.parameters else ""

    def arguments(self) -> str:
        return ", ".join(each.split()[-1] for each in self.parameters.split(","))

    def is_standard(self) -> bool:
        return not self.name.startswith("shmemx_")


def expand(family: Family, type_name: str) -> list[Routine]:
    def typed(text: str) -> str:
        if not type_name:
            return text
        return text.replace("@", type_name).replace("TYPE", TYPES[type_name][0])

    name, result, parameters = typed(family.name), typed(family.result), typed(family.parameters)
    body = family.body.replace("TYPE", "Type")
    if type_name:
        body = f"using Type [[maybe_unused]] = {TYPES[type_name][0]}; RETURN{body};"
    else:
        body = f"RETURN{body};"
    body = body.replace("RETURN", "" if result.endswith("void") else "return ")
    body = re.sub(r"\b(must|report)\((.*)\);$", r"\1(\2, routine);", body)
    routines = [Routine(name, result, parameters, body, False)]
    if family.has_context:
        with_context = ", ".join(filter(None, ("shmem_ctx_t ctx", parameters)))
        routines.append(Routine(name.replace("shmem_", "shmem_ctx_"), result, with_context, body, True))
    return routines


def routines_of(family: Family, type_names: Iterable[str] | None = None) -> list[Routine]:
    return [each for name in type_names or family.types.split() or [""] for each in expand(family, name)]


def distinct(family: Family) -> list[Routine]:
    """Its routines, without those whose type is another name for an earlier one's."""
    if not family.types:
        return routines_of(family)
    first_names = {TYPES[name][1]: name for name in reversed(family.types.split())}
    return routines_of(family, reversed(first_names.values()))


def choices(family: Family, on_context: bool) -> str:
    index = (family.generic_on or 0) + on_context
    cases = []
    for routine in distinct(family):
        if routine.on_context == on_context:
            pointer = routine.parameters.split(", ")[index].rsplit(" ", 1)[0]
            cases += [f"{each}: {routine.name}" for each in sorted({pointer, pointer.removeprefix("const ")})]
    return ", ".join(cases)


def generic_macro(family: Family) -> str:
    cases = choices(family, False)
    if family.has_context:
        inner = f"_Generic(SHMEM_SECOND_(__VA_ARGS__), {choices(family, True)}, default: 0)"
        cases += f", shmem_ctx_t: {inner}"
    chooser = "SHMEM_SECOND_" if family.generic_on else "SHMEM_FIRST_"
    return (
        f"#define {family.name.replace('@_', '')}(...) _Generic({chooser}(__VA_ARGS__), {cases})(__VA_ARGS__)"
    )


def overloads(family: Family) -> list[str]:
    name = family.name.replace("@_", "")
    return [
        f"{each.marks()}inline {each.signature(name)} {{ return {each.name}({each.arguments()}); }}"
        for each in distinct(family)
        if each.name not in (name, "shmem_long_wait_until")  # These are C functions under the generic name.
    ]


def with_c_linkage(lines: Iterable[str]) -> list[str]:
    opening = ["#ifdef __cplusplus", 'extern "C" {', "#endif", "#pragma GCC visibility push(default)"]
    return [*opening, *lines, "#pragma GCC visibility pop", "#ifdef __cplusplus", "}", "#endif"]


def standard_header(routines: list[Routine]) -> list[str]:
    syncs = "shmem_team_t: shmem_team_sync, default: shmem_sync"
    generic = [family for family in FAMILIES if family.generic_on is not None]
    return [
        PRELUDE,
        "/* NOLINTBEGIN(clang-diagnostic-reserved-*): the specification has such names. */",
        *(f"#define _SHMEM_{name} SHMEM_{name}" for name in OLD_CONSTANTS),
        *with_c_linkage(each.declaration() for each in routines),
        "/* NOLINTEND(clang-diagnostic-reserved-*) */",
        "#ifdef __cplusplus",
        'extern "C++" {',
        "inline int shmem_sync(shmem_team_t team) { return shmem_team_sync(team); }",
        *(line for family in generic for line in overloads(family)),
        "}",
        "#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L",
        f"#define shmem_sync(...) _Generic(SHMEM_FIRST_(__VA_ARGS__), {syncs})(__VA_ARGS__)",
        *map(generic_macro, generic),
        "#endif",
    ]


def definition(routine: Routine) -> str:
    """A standard one is a weak name for its pshmem_ form, so that a profiler can replace it."""
    names = f'[[maybe_unused]] constexpr const char* routine = "{routine.name}";'
    if "shmem_ctx_t ctx" not in routine.parameters and re.search(r"\bctx\b", routine.body):
        names += " const shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;"
    if not routine.is_standard():
        return f"{routine.signature(routine.name)} {{ {names} {routine.body} }}"
    alias = f'{routine.signature(routine.name)} __attribute__((weak, alias("p{routine.name}")));'
    return f"{routine.signature('p' + routine.name)} {{ {names} {routine.body} }}\n{alias}"


def main(directory: Path) -> None:
    routines = [each for family in FAMILIES for each in routines_of(family)]
    standard = [each for each in routines if each.is_standard()]
    files = {
        "include/shmem_routines.h": standard_header(standard),
        "include/shmemx_routines.h": with_c_linkage(
            each.declaration() for each in routines if not each.is_standard()
        ),
        "include/pshmem.h": [
            '#include "shmem.h"',
            *with_c_linkage(each.declaration("p") for each in standard),
        ],
        "routines.cpp": [
            '#include "routines.hpp"',
            "using namespace sennit;",
            "using namespace sennit::shmem;",
            'extern "C" {',
            *map(definition, routines),
            "}",
        ],
    }
    for name, lines in files.items():
        path, text = directory / name, "\n".join([NOTICE, *lines, ""])
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != text:  # Or all that includes it would be rebuilt.
            path.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
