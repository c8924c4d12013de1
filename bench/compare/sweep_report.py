"""A table for each sweep, which flags the sizes at which Sennit loses and those at which it has a cliff."""

import statistics

from .contenders import Role
from .figures import PLACEMENTS, Figure, Standing, standings
from .markdown import cell, named_cell, point_name, ratio, table
from .results import Results
from .suites import Row

HEADER = ["Size", "Sennit", "C++ API", "Best peer", "Ratio", "Limit", "Flags"]
# By how much a message's time may jump between neighbouring sizes, beyond the noise and the growth in bytes.
CLIFF = 1.25


def noise_of(row: Row, by_size: dict[str, Standing]) -> float | None:
    """The factor within which a peer agrees with itself at nine sizes in ten."""
    gaps = []
    for standing in by_size.values():
        for peer in row.contenders:
            first, second = standing.figures.get(peer.name), standing.figures.get(peer.again().name)
            if first and second:
                gaps.append(max(first.value, second.value) / min(first.value, second.value))
    return statistics.quantiles(gaps, n=10, method="inclusive")[-1] if len(gaps) > 1 else None


def ns_per_message(size: int, figure: Figure) -> float:
    return figure.value if figure.unit == "ns" else size / figure.value


def cliff(smaller: tuple[int, Figure], larger: tuple[int, Figure], noise: float) -> str | None:
    growth = ns_per_message(*larger) / ns_per_message(*smaller)
    if 1 / (CLIFF * noise) <= growth <= CLIFF * noise * larger[0] / smaller[0]:
        return None
    return f"CLIFF: {growth:.2f} x the time of {point_name(str(smaller[0]))}"


def section(row: Row, placement: str, by_size: dict[str, Standing]) -> str:
    measured_noise = noise_of(row, by_size)
    noise = measured_noise or 1
    lines = []
    previous = None
    for point, standing in by_size.items():
        sennit, api, peer, limit = (standing.best(row.contenders, role) for role in Role)
        flags = []
        if sennit and peer and sennit.speed * noise < peer.speed:
            flags.append("SLOWER")
        if sennit:
            if previous and (found := cliff(previous, (int(point), sennit), noise)):
                flags.append(found)
            previous = (int(point), sennit)
        figures = [cell(sennit), cell(api), named_cell(peer), ratio(sennit, peer), cell(limit)]
        lines.append([point_name(point), *figures, "; ".join(flags)])
    about_noise = f"{noise - 1:.0%}" if measured_noise else "not measured, and taken as none"
    return f"### {row.name}, cores {placement}\n\nNoise: {about_noise}.\n\n{table(HEADER, lines)}"


def sweep_report(rows: list[Row], results: Results, far_ns: float) -> str:
    return "\n\n".join(
        section(row, placement, by_size)
        for row in rows
        for placement in PLACEMENTS
        if (by_size := standings(results.samples, row.name, placement, far_ns))
    )
