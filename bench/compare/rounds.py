"""Has the contenders take turns, so that a disturbance falls on all alike."""

from collections import Counter

from .contenders import Contender, Role
from .figures import Figure, fastest
from .results import Results
from .sampler import Sampler
from .suites import Row

# A contender that hangs would otherwise cost its whole timeout in every round.
MOST_FAILURES = 2


def best_peer(row: Row, results: Results) -> Contender | None:
    """The peer that was fastest at the most sizes."""
    peers = {one.name: one for one in row.contenders if one.role == Role.PEER}
    by_point: dict[str, list[Figure]] = {}
    for sample in results.samples:
        if sample.row == row.name and sample.contender in peers:
            by_point.setdefault(sample.point, []).append(
                Figure(sample.contender, sample.value, sample.unit, 1)
            )
    wins = Counter(fastest(figures).contender for figures in by_point.values())
    return peers[wins.most_common(1)[0][0]] if wins else None


class Rounds:
    def __init__(self, rows: list[Row], sampler: Sampler, results: Results, measure_noise: bool) -> None:
        self.rows = rows
        self.sampler = sampler
        self.results = results
        self.measure_noise = measure_noise
        self.queues = {row.name: list(row.contenders) for row in rows}

    def run(self, first: bool) -> None:
        for row in self.rows:
            queue = self.queues[row.name]
            for contender in queue:
                self.give_turn(row, contender)
            if first and self.measure_noise and (peer := best_peer(row, self.results)):
                queue.append(peer.again())
                self.give_turn(row, queue[-1])
            # Rotated, so that no contender always runs at the start of its row.
            queue.append(queue.pop(0))

    def give_turn(self, row: Row, contender: Contender) -> None:
        failures = [
            one for one in self.results.failures if (one.row, one.contender) == (row.name, contender.name)
        ]
        if len(failures) < MOST_FAILURES:
            self.results.add(self.sampler.take(row, contender))
