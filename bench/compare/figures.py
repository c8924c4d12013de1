"""Reduces samples to medians, with the cores near and far kept apart."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from .contenders import Contender, Role
from .results import Sample

PLACEMENTS = ("near", "far")


@dataclass(frozen=True)
class Figure:
    contender: str
    value: float
    unit: str
    count: int

    @property
    def speed(self) -> float:
        return 1 / self.value if self.unit == "ns" else self.value

    def __str__(self) -> str:
        value, unit = self.value, self.unit
        if unit == "ns" and value >= 1e4:
            value, unit = (value / 1e3, "µs") if value < 1e7 else (value / 1e6, "ms")
        return f"{value:{'.0f' if value >= 99.95 else '#.3g'}} {unit} ({self.count})"


def fastest(figures: Iterable[Figure]) -> Figure:
    return max(figures, key=lambda figure: figure.speed)


def placement_of(sample: Sample, far_ns: float) -> str | None:
    """None if the cores moved during the sample."""
    before, after = (
        "far" if ns >= far_ns else "near" for ns in (sample.line_before_ns, sample.line_after_ns)
    )
    return before if before == after else None


@dataclass(frozen=True)
class Standing:
    """The figures of one row, at one point and placement."""

    figures: dict[str, Figure]

    def best(self, contenders: Iterable[Contender], role: Role) -> Figure | None:
        found = [
            self.figures[one.name] for one in contenders if one.role == role and one.name in self.figures
        ]
        return fastest(found) if found else None


def standings(samples: Iterable[Sample], row: str, placement: str, far_ns: float) -> dict[str, Standing]:
    """By point, with sizes in ascending order."""
    grouped: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        if sample.row == row and placement_of(sample, far_ns) == placement:
            grouped[sample.point][sample.contender].append(sample)

    def median(name: str, alike: list[Sample]) -> Figure:
        return Figure(name, statistics.median(sample.value for sample in alike), alike[0].unit, len(alike))

    return {
        point: Standing({name: median(name, alike) for name, alike in grouped[point].items()})
        for point in sorted(grouped, key=lambda point: int(point) if point.isdigit() else 0)
    }
