"""`sennit info` and `sennit inspect`, and the help of every subcommand."""

import json
import os
import re
import signal
import subprocess
import time
import unittest

from command import BAD_INPUT, DEADLINE, NO_PEER, ROOT, CommandTest

STUCK_RANK = r"""
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  int rank, value = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Send(&value, 1, MPI_INT, 1 - rank, 0x1234, MPI_COMM_WORLD);
  if (rank == 1) fprintf(stderr, "stuck %d\n", getpid());
  alarm(120);
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0x4321, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
"""


class Info(CommandTest):
    def test_it_gives_each_setting_with_its_origin(self):
        output = self.succeeds(self.sennit("info", "--json", SENNIT_LINKS=" TCP\n", SENNIT_KEY="open sesame"))
        self.assertNotIn("sesame", output)
        info = json.loads(output)
        settings = {it["name"]: it for it in info["settings"]}
        self.assertEqual(settings["SENNIT_LINKS"]["origin"], "environment")
        self.assertEqual(
            (settings["SENNIT_LOG"]["value"], settings["SENNIT_LOG"]["origin"]), ("warn", "default")
        )
        self.assertEqual([it["name"] for it in info["links"] if it["usable"]], ["self", "tcp"])
        self.assertEqual(info["limits"]["max_inject_size"], 4096)

    def test_a_mistake_gets_a_suggestion(self):
        self.fails(self.sennit("info", SENNIT_LINK="tcp"), 0, "SENNIT_LINKS")
        self.fails(self.sennit("info", SENNIT_LINKS="shm,tpc"), BAD_INPUT, "did you mean tcp")

    def test_help_and_the_manual_cover_every_subcommand_and_option(self):
        manual = (ROOT / "man/sennit.1").read_text().replace("\\-", "-")
        subcommands = re.findall(r"(?m)^  (\w+)  ", self.succeeds(self.sennit("--help")))
        self.assertEqual(subcommands, ["run", "env", "doctor", "ping", "check", "info", "inspect", "bench"])
        for name in subcommands:
            text = self.succeeds(self.sennit(name, "--help"))
            self.assertIn("Examples:", text)
            self.assertIn("Exit codes:", text)
            for option in re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", text):
                self.assertIn(option, manual)


class Inspect(CommandTest):
    def test_it_shows_why_an_mpi_rank_hangs(self):
        subprocess.run(
            ["mpicc.openmpi", "-xc", "-", "-o", self.scratch / "app"], input=STUCK_RANK, text=True, check=True
        )
        job = self.sennit(
            "run", "--", "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2", "./app"
        )
        self.addCleanup(job.wait, DEADLINE)
        self.addCleanup(job.terminate)
        pid = self.await_line(job, "stuck").split()[1]
        deadline = time.monotonic() + DEADLINE
        while True:
            endpoints = json.loads(self.succeeds(self.sennit("inspect", pid, "--json")))["endpoints"]
            # Open MPI 5 opens more than one.
            endpoint = max(endpoints, key=lambda each: each["unmatched"]["total"])
            if endpoint["unmatched"]["total"] and endpoint["receives"]["total"]:
                break
            self.assertLess(time.monotonic(), deadline, endpoint)
        self.assertRegex(self.succeeds(self.sennit("inspect", pid)), "(?s)4321.*1234")
        self.assertIn("shm", [peer["link"] for peer in endpoint["peers"]])

        lines = self.succeeds(self.sennit("inspect", pid, "--prometheus")).splitlines()
        samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        self.assertEqual(len(samples), sum(not line.startswith("#") for line in lines))
        for name in samples:
            self.assertRegex(name, r'^sennit_\w+\{(\w+="[^"\\]*",?)+\}$')
        received = [
            int(value) for name, value in samples.items() if name.startswith("sennit_received_bytes_total")
        ]
        self.assertEqual(
            sum(received), sum(peer["bytes_received"] for each in endpoints for peer in each["peers"])
        )
        self.assertIn("# TYPE sennit_unmatched_messages gauge", lines)

        os.kill(int(pid), signal.SIGSTOP)
        self.addCleanup(os.kill, int(pid), signal.SIGCONT)
        self.fails(self.sennit("inspect", pid, "--timeout", "0.2"), NO_PEER, "no answer")

    def test_a_trace_has_the_counters_over_time(self):
        words = ("--cases", "latency", "--sizes", "8", "--seconds", "0.05")
        self.succeeds(self.start(*words, SENNIT_LINKS="tcp", SENNIT_TRACE=str(self.scratch)))
        # That of a process which has not closed its endpoint lacks the last bracket.
        texts = [file.read_text().removesuffix("]\n") + "]" for file in self.scratch.glob("*.json")]
        events = [event for text in texts for event in json.loads(text)]
        pid = next(it["pid"] for it in events if re.search("rail .* bytes sent", it["name"]))
        sent = [it for it in events if it["pid"] == pid and re.search("rail .* bytes sent", it["name"])]
        self.assertEqual({it["ph"] for it in sent}, {"C"})
        self.assertEqual([it["ts"] for it in sent], sorted(it["ts"] for it in sent))
        self.assertGreater(sent[-1]["args"]["value"], 0)
        self.fails(self.start(*words, SENNIT_TRACE=f"{self.scratch}/absent"), BAD_INPUT, "SENNIT_TRACE")

    def test_a_process_without_an_endpoint_is_named(self):
        self.fails(self.sennit("inspect", f" {os.getpid()}\n"), NO_PEER, "endpoint")
        output, _ = self.sennit("inspect", "--json", "99999").communicate(timeout=DEADLINE)
        self.assertIn("99999", json.loads(output)["error"])
        self.fails(self.sennit("inspect", "app"), BAD_INPUT, "PID")


if __name__ == "__main__":
    unittest.main()
