"""Formats tables and their cells."""

from .figures import Figure


def table(header: list[str], lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |"
        for line in (header, rule, *lines)
    )


def cell(figure: Figure | None) -> str:
    return str(figure) if figure else "-"


def named_cell(figure: Figure | None) -> str:
    return f"{figure} {figure.contender}" if figure else "-"


def ratio(figure: Figure | None, other: Figure | None) -> str:
    return f"{figure.speed / other.speed:.2f}" if figure and other else "-"


def point_name(point: str) -> str:
    if not point.isdigit():
        return point
    size = int(point)
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB")):
        if size >= unit and size % unit <= 1:
            return f"{size // unit} {name}" + " + 1" * (size % unit)
    return f"{size} B"
