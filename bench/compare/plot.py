"""Draws each sweep as an SVG file, with both axes logarithmic."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from .contenders import Role
from .figures import PLACEMENTS, Standing, standings
from .markdown import point_name
from .results import Results
from .suites import Row

WIDTH, HEIGHT = 860, 440
LEFT, RIGHT, TOP, BOTTOM = 80, 650, 40, 400
PEER_COLOURS = ("#0072b2", "#56b4e9", "#332288", "#009e73", "#44aa99", "#999933", "#cc79a7")
STROKES = {
    Role.SENNIT: 'stroke="#d55e00" stroke-width="3"',
    Role.API: 'stroke="#e69f00" stroke-width="2"',
    Role.LIMIT: 'stroke="#000" stroke-dasharray="4 3"',
}


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: int
    end: int

    def place(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def line(points: list[tuple[float, float]], stroke: str = 'stroke="#ddd"') -> str:
    return f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" {stroke}/>'


def grid(across: Axis, up: Axis) -> list[str]:
    shapes = []
    for power in range(0, int(across.high).bit_length(), 4):
        x = across.place(1 << power)
        shapes += [line([(x, TOP), (x, BOTTOM)]), text(x, BOTTOM + 18, point_name(str(1 << power)), "middle")]
    for power in range(round(math.log10(up.low)), round(math.log10(up.high)) + 1):
        y = up.place(10**power)
        shapes += [line([(LEFT, y), (RIGHT, y)]), text(LEFT - 6, y + 4, f"{10**power:,}", "end")]
    return shapes


def draw(title: str, row: Row, by_size: dict[str, Standing]) -> str:
    figures = [figure for standing in by_size.values() for figure in standing.figures.values()]
    powers = [math.floor(math.log10(figure.value)) for figure in figures]
    across = Axis(1, max(row.sizes), LEFT, RIGHT)
    up = Axis(10 ** min(powers), 10 ** (max(powers) + 1), BOTTOM, TOP)
    shapes = [text(LEFT, TOP - 16, f"{title}, in {figures[0].unit}"), *grid(across, up)]
    # Backwards, so that Sennit's line lies on top.
    for index, contender in reversed(list(enumerate(row.contenders))):
        stroke = STROKES.get(contender.role) or f'stroke="{PEER_COLOURS[index % len(PEER_COLOURS)]}"'
        points = [
            (across.place(int(size)), up.place(figure.value))
            for size, standing in by_size.items()
            if (figure := standing.figures.get(contender.name))
        ]
        y = TOP + 10 + 20 * index
        shapes += [line(points, stroke), line([(RIGHT + 12, y), (RIGHT + 36, y)], stroke)]
        shapes.append(text(RIGHT + 42, y + 4, contender.name + ("" if points else " (none)")))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif"',
            f' font-size="12"><rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def write_plots(directory: Path, rows: list[Row], results: Results, far_ns: float) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for row in rows:
        for placement in PLACEMENTS:
            if by_size := standings(results.samples, row.name, placement, far_ns):
                picture = draw(f"{row.name}, cores {placement}", row, by_size)
                (directory / f"{row.link}-{row.arguments[0]}-{placement}.svg").write_text(picture)
