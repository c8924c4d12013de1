"""Has one contender do one row's work, and turns what it prints into samples."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from .contenders import Contender, limit
from .launcher import Launcher, Outcome
from .results import Failure, Results, Sample
from .suites import Row

# For starting up, and for the slowest peers' steps, which are longer than a sample.
SPARE_SECONDS = 12


class ProbeError(Exception):
    pass


def parse(output: str) -> list[dict[str, str]]:
    """The lines of key=value words, among whatever else a library prints."""
    lines = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in output.splitlines()]
    return [fields for fields in lines if "value" in fields and "unit" in fields]


@dataclass(frozen=True)
class Sampler:
    launcher: Launcher
    seconds: float

    def take(self, row: Row, contender: Contender) -> Results:
        before = None if row.probes_itself else self.probe()
        outcome = self.run(row, contender)
        after = None if row.probes_itself else self.probe()
        results = Results()
        for fields in parse(outcome.output):
            sample = Sample(
                row.name,
                contender.name,
                point=fields.get("point") or fields["size"],
                value=float(fields["value"]),
                unit=fields["unit"],
                line_before_ns=before or float(fields["line_before_ns"]),
                line_after_ns=after or float(fields["line_after_ns"]),
                core_share=float(fields["core_share"]) if row.probes_itself else None,
            )
            results.samples.append(sample)
            if "library" in fields:
                results.conditions.append(fields["library"])
        if outcome.failure or not results.samples:
            results.failures.append(Failure(row.name, contender.name, outcome.failure or "it gave no figure"))
        return results

    def run(self, row: Row, contender: Contender) -> Outcome:
        if row.application:
            with tempfile.TemporaryDirectory() as scratch:
                return row.application(self.launcher, contender, Path(scratch))
        timeout = SPARE_SECONDS + int(2 * self.seconds * len(row.sizes))
        arguments = [*row.arguments, "--size", ",".join(map(str, row.sizes))]
        arguments += ["--seconds", str(self.seconds), "--timeout", str(timeout)]
        # The program's own watchdog gets the first chance, since it keeps the sizes that were finished.
        return self.launcher.run(contender, arguments, timeout + 5)

    def probe(self) -> float:
        outcome = self.launcher.run(limit("cache-line"), ["latency", "--seconds", "0.005"], SPARE_SECONDS)
        if outcome.failure:
            raise ProbeError(f"cannot tell where the cores are: {outcome.failure}")
        return float(parse(outcome.output)[0]["value"])
