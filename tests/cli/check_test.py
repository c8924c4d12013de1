"""`sennit check` between node1 and node2 of a sandbox."""

import json
import shutil
import subprocess
import unittest

from command import BAD_INPUT, DEADLINE, FAILED, NO_PEER, SENNIT, CommandTest, conda_prefix

NODE2 = (
    "nsenter",
    "--net=/dev/shm/node2.net",
    "unshare",
    "--uts",
    "sh",
    "-c",
    'hostname node2; exec "$@"',
    "-",
)
KEY = "a key that must not be shown"
QUICK = ("--seconds", "0.02")


def shell(command, under=()):
    subprocess.run([*under, "sh", "-ec", command], check=True)


class Check(CommandTest):
    def report(self):
        text = (self.scratch / "sennit-check.json").read_text()
        self.assertNotIn(KEY, text)
        return json.loads(text)

    def meet(self, hosts, *options, code=0, **settings):
        """Returns all that the ranks have printed."""
        where = ("--meet", "node1:7000", "--ranks", str(len(hosts)))
        ranks = [
            self.sennit("check", *where, *options, under=host, SENNIT_KEY=KEY, **settings) for host in hosts
        ]
        printed = "".join("".join(rank.communicate(timeout=3 * DEADLINE)) for rank in ranks)
        self.assertEqual([rank.returncode for rank in ranks], [code] * len(ranks), printed)
        return printed

    def test_each_link_of_two_hosts_keeps_its_promises_and_is_measured(self):
        printed = self.meet([(), NODE2, (), NODE2], *QUICK)
        report = self.report()
        self.assertEqual(
            sorted((it["link"], *it["hosts"]) for it in report["routes"]),
            [
                ("shm", "node1", "node1"),
                ("shm", "node2", "node2"),
                ("tcp", "node1", "node2"),
                ("tcp", "node2", "node1"),
            ],
        )
        for route in report["routes"]:
            self.assertEqual(len(route["ends"][0]["promises"]), 4)
            self.assertEqual([it["value"] > 0 for it in route["ends"][0]["figures"].values()], [True] * 7)
        self.expect(report["findings"], "tcp", "ok", "every promise was kept, on 2 pairs")
        self.assertRegex(printed, r"tcp +node1 to node2 +\S+( +[\d.]+){7}\n")

    def test_it_runs_under_each_launcher(self):
        launchers = [
            ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"),
            (conda_prefix("mpich") / "bin/mpiexec",),
        ]
        for launcher in launchers:
            if shutil.which(launcher[0]) is None:
                self.skipTest(f"{launcher[0]} is not installed")
            self.succeeds(self.spawn(*launcher, "-n", "3", SENNIT, "check", *QUICK, SENNIT_LINKS="shm"))
            report = self.report()
            self.assertEqual([it["ranks"] for it in report["hosts"]], [[0, 1, 2]])
            self.assertEqual([it["link"] for it in report["routes"]], ["shm"])
            (self.scratch / "sennit-check.json").unlink()

    def test_a_slow_rail_is_named(self):
        shell("ip link add slow type veth peer name slow netns /dev/shm/node2.net")
        self.addCleanup(shell, "ip link del slow")
        for number, host in enumerate([(), NODE2], 1):
            shell(f"ip address add 198.51.100.{number}/24 dev slow; ip link set slow up", host)
            shell("tc qdisc add dev slow root tbf rate 8mbit burst 16k latency 50ms", host)
        self.meet([(), NODE2], "--seconds", "0.1")
        self.expect(self.report()["findings"], "tcp", "warn", "the rail on slow, node")

    def test_a_link_that_carries_nothing_fails_and_the_others_are_still_tried(self):
        if shutil.which("nft") is None:
            self.skipTest("nft is not installed")
        self.addCleanup(shell, "nft flush ruleset")
        shell(
            "nft 'table inet test { chain input { type filter hook input priority 0; ip protocol udp drop; }; }'"
        )
        self.meet(
            [(), NODE2],
            *QUICK,
            code=FAILED,
            SENNIT_OFI_PROVIDER="udp;ofi_rxd",
            SENNIT_UNREACHABLE_TIMEOUT="3s",
        )
        report = self.report()
        self.expect(
            report["findings"], "ofi", "fail", "ofi, node1 to node2, has failed: at node1, connecting"
        )
        self.expect(report["findings"], "tcp", "ok", "every promise was kept")
        self.assertIn("no link reaches", json.dumps(report["routes"]))

    def test_mistakes_are_named(self):
        self.fails(self.sennit("check"), BAD_INPUT, "at least two ranks")
        meet = ("check", "--meet", "node1:7000", "--ranks")
        self.fails(self.sennit(*meet, "1"), BAD_INPUT, "--ranks")
        self.fails(self.sennit(*meet, "2"), BAD_INPUT, "SENNIT_KEY")
        self.fails(self.sennit(*meet, "2", "--timeout", "0.2", SENNIT_KEY=KEY), NO_PEER, "only 1 of 2 ranks")


if __name__ == "__main__":
    unittest.main()
