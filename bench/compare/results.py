"""The raw samples of one or more runs, and their JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

FORMAT = "sennit-compare/1"


@dataclass(frozen=True)
class Sample:
    row: str
    contender: str
    point: str  # A size in bytes, or the name of one of hpcc's figures.
    value: float
    unit: str
    line_before_ns: float  # The time that a cache line took to cross between the cores.
    line_after_ns: float
    core_share: float | None  # The lesser share of its core that a process got, if that is known.


@dataclass(frozen=True)
class Failure:
    row: str
    contender: str
    reason: str


@dataclass
class Results:
    samples: list[Sample] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)  # The processor, versions and inherited settings.

    def add(self, other: "Results") -> None:
        self.samples += other.samples
        self.failures += other.failures
        self.conditions = sorted({*self.conditions, *other.conditions})

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"format": FORMAT, **asdict(self)}) + "\n")


class UnreadableError(Exception):
    pass


def load(path: Path) -> Results:
    try:
        saved = json.loads(path.read_text())
        if saved["format"] != FORMAT:
            raise UnreadableError(f"{path} has the format {saved['format']}, and this reads only {FORMAT}")
        samples = [Sample(**sample) for sample in saved["samples"]]
        return Results(samples, [Failure(**failure) for failure in saved["failures"]], saved["conditions"])
    except (ValueError, KeyError, TypeError) as error:
        raise UnreadableError(f"{path} is not a file from --save: {error!r}") from error
