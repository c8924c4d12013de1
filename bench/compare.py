"""Measures Sennit beside libfabric's own providers and the machine's limits, and prints a table.

Two processes, pinned to the first two allowed cores (choose others with taskset), exchange
messages. The contenders take turns in every round, so that a disturbance falls on all alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

LINKS = ("shm", "tcp")
SIZES = {"latency": "8B", "rate": "8B", "bandwidth": "1MiB"}
PLACEMENTS = ("near", "far")
LIMITS = {
    ("shm", "latency"): "cache-line",
    ("shm", "bandwidth"): "ring",
    ("tcp", "latency"): "socket",
    ("tcp", "rate"): "socket",
    ("tcp", "bandwidth"): "socket",
}
UNDISTURBED_SHARE = 0.9
# These choose the contender, so the caller's values must not reach it.
SELECTORS = ("FI_PROVIDER", "FI_PROVIDER_PATH", "SENNIT_LINKS")


@dataclass(frozen=True)
class Contender:
    """One way to do a row's work. Its role is "tested", "stock" or "limit"."""

    role: str
    program: Path
    subject: str
    settings: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Row:
    link: str
    case: str
    size: str
    contenders: tuple[Contender, ...]


@dataclass(frozen=True)
class Sample:
    value: float
    unit: str
    placement: str | None  # None if the cores moved during the measurement.
    line_ns: float
    core_share: float
    provider: str | None
    libfabric: str | None


Samples = dict[tuple[Row, Contender], list[Sample]]


class MeasurementError(Exception):
    pass


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add(
        "--skip-setup",
        action="store_true",
        help="install no Debian packages and do not build",
    )
    add("--rounds", type=positive, default=7, help="samples of each figure [7]")
    add("--link", nargs="+", choices=LINKS, default=LINKS, help="only these links")
    add("--case", nargs="+", choices=SIZES, default=SIZES, help="only these cases")
    add(
        "--size",
        nargs="+",
        help="message sizes, such as 64KiB [8B; 1MiB for bandwidth]",
    )
    add("--seconds", type=float, default=0.2, help="length of one sample [0.2]")
    add("--provider", default="sennit", help="the provider under test [sennit]")
    add(
        "--libfabric",
        metavar="DIR",
        help="where libfabric.so.1 is, or 'system' [conda-forge's]",
    )
    add(
        "--build",
        metavar="DIR",
        type=Path,
        default=Path(__file__).resolve().parent.parent / "build" / "release",
        help="the build to measure [build/release]",
    )
    add(
        "--far-ns",
        type=float,
        default=150,
        help="cores are far apart when a cache line takes this long to cross [150]",
    )
    arguments = parser.parse_args()
    if arguments.libfabric == "system":
        arguments.libfabric = None
    if arguments.libfabric and not Path(arguments.libfabric, "libfabric.so.1").exists():
        parser.error(f"there is no libfabric.so.1 in {arguments.libfabric}")
    return arguments


def make_row(arguments: argparse.Namespace, link: str, case: str, size: str) -> Row:
    programs: Path = arguments.build.resolve() / "bench"
    fabric = programs / "sennit-fabric-bench"
    library = {"LD_LIBRARY_PATH": arguments.libfabric} if arguments.libfabric else {}
    tested = {"FI_PROVIDER_PATH": str(programs.parent / "lib" / "libfabric"), **library}
    # The shm rows leave every link on, as it is for users.
    if link == "tcp":
        tested["SENNIT_LINKS"] = "tcp"
    contenders = [
        Contender("tested", fabric, arguments.provider, tuple(tested.items())),
        Contender("stock", fabric, link, tuple(library.items())),
    ]
    if (link, case) == ("shm", "bandwidth"):
        # Whether pulling or copying through shared buffers is faster depends on the machine.
        copying = {"FI_SHM_DISABLE_CMA": "1", **library}
        contenders.append(Contender("stock", fabric, link, tuple(copying.items())))
    limit = LIMITS.get((link, case))
    if limit and (limit != "cache-line" or size == SIZES[case]):
        contenders.append(Contender("limit", programs / "sennit-limits", limit))
    return Row(link, case, size, tuple(contenders))


def inherited_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in SELECTORS}


def take_sample(arguments: argparse.Namespace, row: Row, contender: Contender) -> Sample:
    command = [str(contender.program), contender.subject, row.case]
    command += ["--size", row.size, "--seconds", str(arguments.seconds)]
    environment = inherited_environment() | dict(contender.settings)
    # No timeout here: the program has a watchdog of its own.
    try:
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    except FileNotFoundError as error:
        raise MeasurementError(f"{command[0]} is not built: run without --skip-setup") from error
    if done.returncode != 0:
        settings = [f"{name}={value}" for name, value in contender.settings]
        raise MeasurementError("this failed: " + " ".join(settings + command))
    fields = dict(word.split("=", 1) for word in done.stdout.splitlines()[-1].split())
    lines_ns = [float(fields["line_before_ns"]), float(fields["line_after_ns"])]
    before, after = ("far" if ns >= arguments.far_ns else "near" for ns in lines_ns)
    return Sample(
        value=float(fields["value"]),
        unit=fields["unit"],
        placement=before if before == after else None,
        line_ns=statistics.mean(lines_ns),
        core_share=float(fields["core_share"]),
        provider=fields.get("provider"),
        libfabric=fields.get("libfabric"),
    )


def run_rounds(arguments: argparse.Namespace, rows: list[Row]) -> Samples:
    samples: Samples = defaultdict(list)
    for number in range(arguments.rounds):
        print(f"bench: round {number + 1} of {arguments.rounds}", file=sys.stderr)
        for row in rows:
            # Rotated, so that no contender always runs in the wake of the same other one.
            first = number % len(row.contenders)
            for contender in row.contenders[first:] + row.contenders[:first]:
                samples[row, contender].append(take_sample(arguments, row, contender))
    return samples


@dataclass(frozen=True)
class Figure:
    """The median of one contender's samples at one placement."""

    value: float
    unit: str
    count: int

    @property
    def speed(self) -> float:
        return 1 / self.value if self.unit == "ns" else self.value

    def __str__(self) -> str:
        digits = f"{self.value:.0f}" if self.value >= 100 else f"{self.value:#.3g}"
        return f"{digits} {self.unit} ({self.count})"


def best_figure(samples: Samples, row: Row, role: str, placement: str) -> Figure | None:
    figures = []
    for contender in row.contenders:
        alike = [sample for sample in samples[row, contender] if sample.placement == placement]
        if contender.role == role and alike:
            median = statistics.median(sample.value for sample in alike)
            figures.append(Figure(median, alike[0].unit, len(alike)))
    return max(figures, key=lambda figure: figure.speed) if figures else None


def ratio(tested: Figure | None, other: Figure | None) -> str:
    return f"{tested.speed / other.speed:.2f}" if tested and other and other.speed else "-"


def print_table(samples: Samples, rows: list[Row], provider: str) -> None:
    table = [
        [
            "link",
            "case",
            "size",
            "cores",
            provider,
            "stock",
            "ratio",
            "limit",
            "of limit",
        ]
    ]
    for row in rows:
        for placement in PLACEMENTS:
            tested, stock, limit = (
                best_figure(samples, row, role, placement) for role in ("tested", "stock", "limit")
            )
            if tested or stock:
                cells = [
                    tested,
                    stock,
                    ratio(tested, stock),
                    limit,
                    ratio(tested, limit),
                ]
                labels = [row.link, row.case, row.size, placement]
                table.append(labels + [str(cell or "-") for cell in cells])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        padded = (
            cell.ljust(width) if column < 4 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(padded))


def print_report(samples: Samples, rows: list[Row], provider: str) -> None:
    everything = [sample for some in samples.values() for sample in some]
    versions = {sample.libfabric for sample in everything if sample.libfabric}
    providers = {sample.provider for sample in everything if sample.provider}
    print(f"libfabric {', '.join(sorted(versions))}; providers: {', '.join(sorted(providers))}")
    for name, value in sorted(inherited_environment().items()):
        if name.startswith(("FI_", "SENNIT_", "GLIBC_TUNABLES", "LD_PRELOAD")):
            print(f"with {name}={value}")
    print()
    print_table(samples, rows, provider)
    print(f"\nMedians, with their sample counts. A ratio above 1 means that {provider} is better.")
    print("Stock is libfabric's provider for that link, at the best of the settings tried.")
    for placement in PLACEMENTS:
        lines_ns = [sample.line_ns for sample in everything if sample.placement == placement]
        if lines_ns:
            crossing = statistics.median(lines_ns)
            print(f"With the cores {placement}, a cache line crossed in {crossing:.0f} ns.")
    moved = sum(sample.placement is None for sample in everything)
    print(f"Discarded because the cores moved: {moved} of {len(everything)} samples.")
    disturbed = sum(sample.core_share < UNDISTURBED_SHARE for sample in everything)
    if disturbed:
        print(f"Warning: {disturbed} samples shared a core with other work. Rerun when idle.")


def main() -> int:
    arguments = parse_arguments()
    rows = [
        make_row(arguments, link, case, size)
        for link in arguments.link
        for case in arguments.case
        for size in arguments.size or [SIZES[case]]
    ]
    try:
        samples = run_rounds(arguments, rows)
    except MeasurementError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print_report(samples, rows, arguments.provider)
    return 0


if __name__ == "__main__":
    sys.exit(main())
