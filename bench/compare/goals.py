"""What a target asks of Sennit."""

from dataclasses import dataclass

from .figures import Figure


@dataclass(frozen=True)
class Goal:
    text: str
    of_peer: float | None = None  # The least speed, as a multiple of the best peer's,
    of_limit: float | None = None  # and of the limit's.
    either: bool = False  # One of the two is enough.
    most_ns: float | None = None
    far: "Goal | None" = None  # In its place when the cores are far apart.

    def is_met(self, sennit: Figure, peer: Figure | None, limit: Figure | None) -> bool | None:
        """None if that depends on a figure that is missing."""
        if self.most_ns is not None:
            return sennit.value <= self.most_ns
        outcomes = [
            sennit.speed >= least * other.speed if other else None
            for least, other in ((self.of_peer, peer), (self.of_limit, limit))
            if least is not None
        ]
        decisive = self.either
        if decisive in outcomes:
            return decisive
        return None if None in outcomes else not decisive


NO_WORSE = Goal("no worse", of_peer=1)
