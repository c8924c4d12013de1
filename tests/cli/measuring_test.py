"""`sennit bench` measures every case, alone or with a listener, and ends when the other side does not."""

import json
import os
import signal
import socket
import subprocess
import unittest
from collections.abc import Sequence
from pathlib import Path

from command import BAD_INPUT, FAILED, NO_PEER, CommandTest

BRIEF = ["--sizes", "8,100k", "--depths", "3,200", "--senders", "1,5", "--seconds", "0.002", "--json", "-"]
SWEPT = ["latency", "rate", "bandwidth", "exchange", "put", "get", "first-message"]
POINTS = {
    **{name: [8, 102400] for name in SWEPT},
    "fetch-add": [8],
    "matching": [3, 200],
    "many-to-one": [1, 5],
}
KEY = "a key for this test"


class Measuring(CommandTest):
    def check_every_case(self, output: str, link: str) -> None:
        results = json.loads(output)
        self.assertEqual((results["version"], results["link"]), (1, link))
        self.assertEqual({s["name"]: [p["at"] for p in s["points"]] for s in results["series"]}, POINTS)
        for series in results["series"]:
            for point in series["points"]:
                self.assertGreater(point["values"][0], 0)
                self.assertEqual(point["values"], sorted(point["values"]))
        (self.scratch / "saved.json").write_text(output)
        self.assertIn(f"over {link}", self.succeeds(self.start("--from", "saved.json")))

    def listen(self, **settings: str) -> tuple["subprocess.Popen[str]", str]:
        listener = self.start("--listen", "127.0.0.1:0", **settings)
        return listener, self.await_line(listener, "Listening at").split()[2].rstrip(",")

    def start_long(self, case: str, *arguments: str) -> "subprocess.Popen[str]":
        process = self.start("--cases", case, "--seconds", "5", *arguments, SENNIT_LINKS="tcp")
        self.await_line(process, f"[1/1] {case}")
        return process

    def new_host(self, under: Sequence[str] = ()) -> tuple[int, list[str]]:
        """Returns a process in a new network namespace, and the words that run a command there."""
        # Root needs no user namespace, and in one could not enter another user's private home.
        user = ["--user", "--preserve-credentials"] if os.geteuid() != 0 else []
        unshare = ["--map-root-user"] if user and not under else []
        holder = self.spawn(*under, "unshare", *unshare, "--net", "sh", "-c", "echo up >&2; exec sleep 120")
        if holder.stderr is None or holder.stderr.readline() != "up\n":
            self.skipTest("this user cannot make network namespaces")
        return holder.pid, ["nsenter", f"--target={holder.pid}", "--net", *user]

    def test_measures_every_case_on_each_link(self) -> None:
        for link in ("shm", "tcp"):
            with self.subTest(link):
                self.check_every_case(self.succeeds(self.start(*BRIEF, SENNIT_LINKS=link)), link)

    def test_works_on_one_core_and_says_so(self) -> None:
        output = self.succeeds(self.start(*BRIEF, under=["taskset", "-c", str(min(os.sched_getaffinity(0)))]))
        self.check_every_case(output, "shm")
        self.assertIn("one core", json.loads(output)["notes"][0])

    def test_reads_lists_as_people_type_them(self) -> None:
        sizes = ["--sizes", " 64k, 8 ;64KiB", "1.5", "KB", "2b,"]
        output = self.succeeds(self.start("--cases", "RATE, Latency", *sizes, "--seconds=0.001", "--json=-"))
        found = [(s["name"], [p["at"] for p in s["points"]]) for s in json.loads(output)["series"]]
        self.assertEqual(found, [("latency", [2, 8, 1536, 65536]), ("rate", [2, 8, 1536, 65536])])

    def test_measures_between_two_hosts_with_a_key(self) -> None:
        _, first = self.new_host()
        pid, second = self.new_host(first)
        for host, script in (
            (first, f"ip link add wire type veth peer name wire netns {pid}"),
            (first, "ip address add 10.9.0.1/24 dev wire && ip link set wire up && ip link set lo up"),
            (second, "ip address add 10.9.0.2/24 dev wire && ip link set wire up && ip link set lo up"),
        ):
            self.succeeds(self.spawn(*host, "sh", "-c", f"PATH=$PATH:/usr/sbin:/sbin; {script}"))
        self.fails(self.start("--listen", ":7000", under=first), BAD_INPUT, "SENNIT_KEY")

        settings = {"SENNIT_KEY": KEY, "SENNIT_INTERFACES": "wire"}
        client = self.start("--connect", "10.9.0.1:7000", *BRIEF, under=second, **settings)
        self.await_line(client, "Connecting")
        listener = self.start("--listen", ":7000", under=first, **settings)
        self.check_every_case(self.succeeds(client), "tcp")
        self.assertEqual(self.succeeds(listener), "")

    def test_a_listener_turns_away_a_wrong_key_and_serves_the_right_one(self) -> None:
        listener, where = self.listen(SENNIT_KEY=KEY)
        self.fails(
            self.start("--connect", where, "--wait=0.3", SENNIT_KEY=KEY.upper()), NO_PEER, "SENNIT_KEY"
        )
        self.check_every_case(self.succeeds(self.start("--connect", where, *BRIEF, SENNIT_KEY=KEY)), "shm")
        self.succeeds(listener)

    def test_an_absent_peer_is_reported_and_costs_no_saved_file(self) -> None:
        saved = self.scratch / "saved.json"
        saved.write_text("earlier results")
        with socket.socket() as unanswered:
            unanswered.bind(("127.0.0.1", 0))
            where = f"127.0.0.1:{unanswered.getsockname()[1]}"
            self.fails(self.start("--connect", where, "--wait=0.2", "--json", saved.name), NO_PEER, where)
        self.assertEqual([file.read_text() for file in self.scratch.iterdir()], ["earlier results"])
        self.fails(self.start("--listen", "127.0.0.1:0", "--wait=0.1"), NO_PEER, "no client came")

    def test_either_side_reports_that_the_other_was_killed(self) -> None:
        for case in ("latency", "put", "first-message", "many-to-one"):
            for victim in ("listener", "client"):
                with self.subTest(case=case, victim=victim):
                    listener, where = self.listen()
                    client = self.start_long(case, "--connect", where)
                    killed, survivor = (listener, client) if victim == "listener" else (client, listener)
                    killed.kill()
                    self.fails(survivor, NO_PEER, f"lost the {victim}")

    def test_a_killed_process_fails_a_run_on_one_host(self) -> None:
        run = self.start_long("rate")
        os.kill(int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text()), signal.SIGKILL)
        self.fails(run, FAILED, "lost a measuring process")

    def test_a_sender_that_cannot_start_fails_the_run(self) -> None:
        _, host = self.new_host()
        self.succeeds(self.spawn(*host, "sh", "-c", "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up"))
        settings = {"SENNIT_LINKS": "tcp", "SENNIT_PORTS": "7000-7006"}
        run = self.start("--cases", "many-to-one", "--senders", "4", under=host, **settings)
        self.assertIn("SENNIT_PORTS", self.fails(run, FAILED, "a sending process failed"))

    def test_a_stopped_peer_does_not_hang_the_run(self) -> None:
        listener, where = self.listen()
        client = self.start("--connect", where, "--timeout=1")
        self.await_line(client, "latency")
        listener.send_signal(signal.SIGSTOP)
        self.fails(client, NO_PEER, "stopped answering")


if __name__ == "__main__":
    unittest.main()
