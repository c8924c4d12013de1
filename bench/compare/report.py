"""Puts the whole report together."""

import statistics

from .figures import PLACEMENTS, placement_of, standings
from .markdown import point_name, table
from .results import Results
from .suites import SUITES, Row
from .sweep_report import sweep_report
from .target_report import target_report

UNDISTURBED_SHARE = 0.9


def every_contender(rows: list[Row], results: Results, far_ns: float) -> str:
    lines = [
        [row.name, point_name(point), placement, figure.contender, str(figure)]
        for row in rows
        for placement in PLACEMENTS
        for point, standing in standings(results.samples, row.name, placement, far_ns).items()
        for figure in sorted(standing.figures.values(), key=lambda figure: -figure.speed)
    ]
    return table(["Case", "At", "Cores", "Contender", "Figure"], lines)


def failures(results: Results) -> str:
    reasons = {(failure.row, failure.contender): failure.reason for failure in results.failures}
    return "\n".join(f"- {row}, {contender}: {reason}" for (row, contender), reason in reasons.items())


def notes(results: Results, far_ns: float) -> str:
    samples = results.samples
    lines = [
        "Figures are medians, with their sample counts. A ratio above 1 means that Sennit is better.",
        '"Unsampled" counts the peers that have no figure at that placement: run more rounds.',
        f"Measured with: {'; '.join(results.conditions)}.",
    ]
    for placement in PLACEMENTS:
        if crossings := [one.line_before_ns for one in samples if placement_of(one, far_ns) == placement]:
            lines.append(
                f"With the cores {placement}, a cache line crossed in {statistics.median(crossings):.0f} ns."
            )
    moved = sum(placement_of(sample, far_ns) is None for sample in samples)
    lines.append(f"Discarded because the cores moved: {moved} of {len(samples)} samples.")
    if disturbed := sum((sample.core_share or 1) < UNDISTURBED_SHARE for sample in samples):
        lines.append(f"Warning: {disturbed} samples shared a core with other work.")
    return "\n".join(lines)


def report(chosen: dict[str, list[Row]], results: Results, far_ns: float, details: bool) -> str:
    """`chosen` has the rows to show of each suite."""
    sampled = {sample.row for sample in results.samples}
    parts = []
    for name, rows in chosen.items():
        if any(row.name in sampled for row in rows):
            summary = sweep_report if SUITES[name].measures_noise else target_report
            parts += [f"## {name.capitalize()}", summary(rows, results, far_ns)]
            if details:
                parts.append(every_contender(rows, results, far_ns))
    if results.failures:
        parts += ["## Failed, or cannot do the case", failures(results)]
    return "\n\n".join([*parts, notes(results, far_ns)])
