"""Runs a command on node1 of a sandbox, while its Sennit connections to node2 are reset or cut off.

usage: unsteady.py resets|outage COMMAND...

resets  One of them, at random, is reset ten times a second.
outage  Nothing passes for 10 s, and after that only new connections do, as through a NAT that has restarted.
"""

import os
import random
import subprocess
import sys
import time

PORTS = "20000-20099"
OURS = "dst 10.0.0.2 and ( sport >= :20000 and sport < :20100 or ( dport >= :20000 and dport < :20100 ) )"


def ss(*words: str) -> list[str]:
    return subprocess.check_output(["ss", "-Htn", "state", "established", *words], text=True).splitlines()


def filter_packets(*rules: str) -> None:
    """The rules see Sennit's packets in both directions."""
    ours = f"tcp sport {PORTS} jump ours; tcp dport {PORTS} jump ours"
    table = f"""table inet unsteady {{
        set seen {{ type inet_service . inet_service; flags dynamic; }}
        chain ours {{ {"; ".join(rules)}; }}
        chain in {{ type filter hook input priority 0; {ours}; }}
        chain forth {{ type filter hook output priority 0; {ours}; }}
    }}"""
    subprocess.run(["nft", "-f", "-"], input=f"flush ruleset\n{table}\n", text=True, check=True)


def reset_at_random(job: "subprocess.Popen[bytes]") -> str:
    dice = random.Random(1)
    count = 0
    start = time.monotonic()
    while job.poll() is None:
        if connections := ss(OURS):
            here, there = dice.choice(connections).split()[2:4]
            count += len(
                ss("-K", f"sport = :{here.rsplit(':', 1)[1]} and dport = :{there.rsplit(':', 1)[1]}")
            )
        time.sleep(0.1 - (time.monotonic() - start) % 0.1)
    return f"{count} resets"


def cut_off(job: "subprocess.Popen[bytes]") -> str:
    time.sleep(0.2)
    filter_packets("drop")
    time.sleep(10)
    running = job.poll() is None
    filter_packets(
        "tcp flags == syn add @seen { tcp sport . tcp dport } add @seen { tcp dport . tcp sport }",
        "tcp sport . tcp dport != @seen drop",
    )
    return "an outage" if running else "nothing: it had ended"


def main() -> int:
    with subprocess.Popen(sys.argv[2:], env=os.environ | {"SENNIT_PORTS": PORTS}) as job:
        while job.poll() is None and not ss(OURS):
            time.sleep(0.01)
        met = {"resets": reset_at_random, "outage": cut_off}[sys.argv[1]](job)
    print(f"the job met {met}")
    return job.returncode


if __name__ == "__main__":
    sys.exit(main())
