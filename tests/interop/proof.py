#!/usr/bin/env python3
"""Proves from the log of a job that Sennit carried its traffic on the expected links and on no other.

usage: proof.py LINK|mixed RANKS < LOG
"""

import re
import sys

CLOSED = re.compile(r"sennit\[(\d+)\]: closed after sending \d+ messages: self \d+, (.*)$", re.MULTILINE)
# A message may go on over indented lines.
MESSAGE = re.compile(r"sennit\[\d+\]: .*\n?(?:[ \t]{2,}.*\n?)*")


class NotProven(Exception):
    pass


def without_log(stderr: str) -> str:
    return MESSAGE.sub("", stderr)


def expected_links(layout: str, ranks: int) -> set[str]:
    if ranks <= 1:
        return set()
    if layout == "mixed":
        # Ranks alternate between the two hosts, so the third is the first to have a neighbour.
        return {"tcp"} if ranks == 2 else {"shm", "tcp"}
    return {layout}


def prove(log: str, layout: str, ranks: int) -> str:
    """Returns the evidence in words, or raises NotProven."""
    processes = set()
    sent: dict[str, int] = {}
    for pid, counts in CLOSED.findall(log):
        processes.add(pid)
        for link, count in re.findall(r"(\w+) (\d+)", counts):
            if int(count):
                sent[link] = sent.get(link, 0) + int(count)
    if len(processes) != ranks:
        raise NotProven(f"{len(processes)} of {ranks} processes closed a Sennit endpoint")

    amounts = " and ".join(f"{sent[link]:,} messages on {link}" for link in sorted(sent))
    evidence = f"Sennit carried {amounts or 'nothing between processes'}"
    expected = expected_links(layout, ranks)
    if set(sent) != expected:
        raise NotProven(f"{evidence}; expected {' and '.join(sorted(expected)) or 'nothing'}")
    return evidence


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(prove(sys.stdin.read(), sys.argv[1], int(sys.argv[2])))
    except NotProven as error:
        sys.exit(f"not proven: {error}")
