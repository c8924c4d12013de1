"""The table that sets Sennit's figures against its targets."""

from .contenders import Role
from .figures import PLACEMENTS, Standing, standings
from .goals import Goal
from .markdown import cell, named_cell, point_name, ratio, table
from .results import Results
from .suites import Row

HEADER = ["Case", "Cores", "Sennit", "C++ API", "Best peer", "Ratio", "Limit", "Of limit", "Target", "Result"]


def verdict(row: Row, goal: Goal | None, standing: Standing, results: Results) -> str:
    sennit, peer, limit = (
        standing.best(row.contenders, role) for role in (Role.SENNIT, Role.PEER, Role.LIMIT)
    )
    met = goal.is_met(sennit, peer, limit) if goal and sennit else None
    if not met:
        return "-" if met is None else "MISSED"
    # A peer that has no figure at this placement might have been the best.
    failed = {failure.contender for failure in results.failures if failure.row == row.name}
    absent = {one.name for one in row.contenders if one.role == Role.PEER} - standing.figures.keys() - failed
    return f"met, but {len(absent)} unsampled" if absent else "met"


def cells(row: Row, placement: str, standing: Standing, results: Results) -> list[str]:
    goal = row.goal.far if row.goal and row.goal.far and placement == "far" else row.goal
    sennit, api, peer, limit = (standing.best(row.contenders, role) for role in Role)
    figures = [
        cell(sennit),
        cell(api),
        named_cell(peer),
        ratio(sennit, peer),
        named_cell(limit),
        ratio(sennit, limit),
    ]
    return [*figures, goal.text if goal else "-", verdict(row, goal, standing, results)]


def target_report(rows: list[Row], results: Results, far_ns: float) -> str:
    lines = [
        [row.name if len(row.sizes) == 1 else f"{row.name}: {point_name(point)}", placement]
        + cells(row, placement, standing, results)
        for row in rows
        for placement in PLACEMENTS
        for point, standing in standings(results.samples, row.name, placement, far_ns).items()
    ]
    return table(HEADER, lines)
