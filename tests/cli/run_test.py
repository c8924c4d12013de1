"""`sennit run` and `sennit env`, with real MPIs on the two hosts of a sandbox."""

import json
import os
import pty
import shlex
import signal
import subprocess
import unittest
from pathlib import Path

from command import BAD_INPUT, DEADLINE, ROOT, SENNIT, CommandTest, conda_prefix

UNUSED = "no process on this host used Sennit"
OPEN_MPI_OPTIONS = ("--allow-run-as-root", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1")


class Run(CommandTest):
    def test_the_command_runs_unchanged(self):
        words = ["--help", "a b", "", "--", "[x,y]", "$HOME", "-q"]
        for dashes in (["--"], []):
            output = self.succeeds(self.sennit("run", *dashes, "printf", "%s\\n", *words))
            self.assertEqual(output.split("\n")[:-1], words)

    def test_a_rank_in_another_network_namespace_is_seen(self):
        rank = ("unshare", "--net", SENNIT, "info")
        job = self.sennit("run", "--", *rank, TMPDIR=str(self.scratch))
        _, errors = job.communicate(timeout=DEADLINE)
        self.assertEqual(job.returncode, 0, errors)
        self.assertNotIn(UNUSED, errors)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_its_end_is_the_commands(self):
        self.fails(self.sennit("run", "--", "sh", "-c", "exit 42"), 42, UNUSED)
        self.fails(self.sennit("run", "--", "sh", "-c", "kill -USR1 $$"), -signal.SIGUSR1, "")
        self.fails(self.sennit("run", "--", "no-such-program"), 127, "cannot run no-such-program")
        self.fails(self.sennit("run", "--", "/"), 126, "cannot run /")
        self.fails(self.sennit("run"), BAD_INPUT, "give a command")
        self.fails(self.sennit("run", "--", "true", SENNIT_LINKS="tpc"), BAD_INPUT, "did you mean tcp")
        self.assertEqual(self.fails(self.sennit("run", "--quiet", "--", "false"), 1, ""), "")

    def test_a_full_or_closed_stderr_changes_nothing(self):
        for redirection in ("2>/dev/full", "2>&-"):
            script = f'FI_PROVIDER=tcp "$0" run -- sh -c "exit 42" {redirection}'
            self.fails(self.spawn("sh", "-c", script, SENNIT), 42, "")

    def test_a_hang_up_reaches_the_command(self):
        pid, terminal = pty.fork()
        if pid == 0:
            os.execv(SENNIT, [SENNIT, "run", "--", "sh", "-c", "echo ready; exec sleep 30"])
        os.read(terminal, 100)
        os.close(terminal)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), -signal.SIGHUP)

    def test_a_signal_reaches_the_command(self):
        script = "trap 'exit 7' TERM; echo ready >&2; for i in $(seq 600); do sleep 0.1; done"
        process = self.sennit("run", "--", "sh", "-c", script)
        self.await_line(process, "ready")
        process.terminate()
        self.fails(process, 7, "")

    def test_env_prints_what_run_sets(self):
        odd = "/it's $(a) path"
        variables = json.loads(self.succeeds(self.sennit("env", "--json", FI_PROVIDER_PATH=odd)))["variables"]
        self.assertEqual(variables["FI_PROVIDER_PATH"], f"{Path(SENNIT).parents[1]}/lib/libfabric:{odd}")
        evaluated = self.spawn(
            "sh", "-c", 'eval "$("$0" env)"; eval "$("$0" env)"; env', SENNIT, FI_PROVIDER_PATH=odd
        )
        for process in (evaluated, self.sennit("run", "env", FI_PROVIDER_PATH=odd)):
            lines = set(self.succeeds(process).splitlines())
            self.assertLessEqual({f"{name}={value}" for name, value in variables.items()}, lines)

    def job(self, compiler, *launcher):
        # Like ssh, it passes on no variable.
        agent = self.scratch / "agent"
        on_node = shlex.quote(str(ROOT / "tests/interop/on-node"))
        agent.write_text(f'#!/bin/sh\nexec env -i PATH="$PATH" HOME="$HOME" TMPDIR=/dev/shm {on_node} "$@"\n')
        agent.chmod(0o755)
        for example in ("exchange", "windows"):
            environment = {**os.environ, "MPICH_CC": "gcc", "OMPI_CC": "gcc"}
            source = ROOT / f"examples/mpi/{example}.c"
            subprocess.run([*compiler, source, "-o", self.scratch / example], env=environment, check=True)
            words = [str(word).replace("AGENT", str(agent)) for word in launcher]
            process = self.sennit("run", "--", *words, "-n", "2", f"./{example}", SENNIT_LOG="info")
            output, errors = process.communicate(timeout=3 * DEADLINE)
            self.assertEqual(process.returncode, 0, output + errors)
            self.assertIn("all checks passed", output)
            self.assertNotIn(UNUSED, errors)
            for ip in ("10.0.0.1", "10.0.0.2"):
                self.assertIn(f"opened an endpoint at {ip}", errors)

    def test_open_mpi_4(self):
        hosts = ("--host", "node1,node2", "--mca", "plm_rsh_agent", "AGENT", "-x", "SENNIT_LOG")
        self.job(["mpicc.openmpi"], "mpirun.openmpi", *OPEN_MPI_OPTIONS, *hosts)

    def test_open_mpi_5(self):
        prefix = conda_prefix("openmpi")
        hosts = ("--host", "node1,node2", "--mca", "plm_rsh_agent", "AGENT")
        self.job([prefix / "bin/mpicc"], prefix / "bin/mpirun", *OPEN_MPI_OPTIONS, *hosts)

    def test_mpich(self):
        prefix = conda_prefix("mpich")
        hosts = ("-launcher", "rsh", "-launcher-exec", "AGENT", "-hosts", "node1,node2")
        self.job([prefix / "bin/mpicc", f"-Wl,-rpath,{prefix}/lib"], prefix / "bin/mpiexec", *hosts)

    def test_it_warns_when_mpi_takes_another_transport(self):
        subprocess.run(
            ["mpicc.openmpi", ROOT / "examples/mpi/exchange.c", "-o", self.scratch / "app"], check=True
        )
        stock = ("--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "-n", "2")
        self.fails(self.sennit("run", "--", "mpirun.openmpi", *OPEN_MPI_OPTIONS, *stock, "./app"), 0, UNUSED)


if __name__ == "__main__":
    unittest.main()
