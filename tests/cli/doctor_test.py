"""`sennit doctor` in a sandbox. Each broken set-up is named, and then cured as the doctor says."""

import os
import shutil
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from command import BAD_INPUT, FAILED, SENNIT, CommandTest, conda_prefix

PLAIN_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
if shutil.which("mpirun.openmpi", path=PLAIN_PATH) is None:
    # scripts/deps has taken Open MPI and libfabric from conda-forge.
    PLAIN_PATH = f"{conda_prefix('openmpi')}/bin:{PLAIN_PATH}"
FAKE_PORT = """
mount -t tmpfs none /sys/class; port=/sys/class/infiniband/mlx5_0/ports/1
mkdir -p $port/gids $port/gid_attrs/types; cd $port
echo Ethernet >link_layer; echo '100 Gb/sec' >rate; echo '4: ACTIVE' >state
echo fe80:0000::1 >gids/0; echo 'RoCE v2' >gid_attrs/types/0
"""


def open_mpi_version():
    return subprocess.check_output(["mpirun.openmpi", "--version"], text=True).splitlines()[0].split()[-1]


def after(setup):
    """A prefix for a command, which runs it on a host of its own."""
    return ("unshare", "--net", "--mount", "sh", "-ec", f'ip link set lo up\n{setup}\nexec "$@"', "sh")


class Doctor(CommandTest):
    def doctor(self, *arguments, code=0, under=(), **settings):
        command = ("doctor", "--json", "--timeout", "30", *arguments)
        return self.findings(self.sennit(*command, under=under, **{"PATH": PLAIN_PATH, **settings}), code)

    def test_a_sound_host_passes_and_shows_no_key(self):
        output = self.succeeds(
            self.sennit("doctor", "--timeout", "30", SENNIT_KEY="open sesame", PATH=PLAIN_PATH)
        )
        self.assertNotIn("sesame", output)
        self.assertNotIn("sennit:", output)  # As an address starts.
        for line in (
            "link shm .*passed",
            "link tcp .*passed",
            "libfabric .*loads",
            "mpi .*Open MPI.*starts on",
        ):
            self.assertRegex(output, f"(?m)^ok +{line}")
        self.assertRegex(output, "note +namespaces .*network namespace")

    def test_other_mpis_are_found_by_path(self):
        path = f"{conda_prefix('mpich')}/bin:{conda_prefix('openmpi')}/bin:{PLAIN_PATH}"
        findings = self.doctor(PATH=path, PMI_RANK="3", PMI_SIZE="4", PMI_FD="99")
        self.expect(findings, "mpi", "ok", "MPICH")
        self.expect(findings, "mpi", "ok", "Open MPI v5")
        self.expect(findings, "libfabric", "ok", "libfabric 2")

    def test_an_mpi_that_cannot_use_libfabric(self):
        (self.scratch / "bin").mkdir()
        (self.scratch / "lib").mkdir()
        source = """int MPI_Init(void) { return 0; } int MPI_Finalize(void) { return 0; }
                    int MPI_Get_library_version(char* text) { text[0] = 'X'; return 0; }"""
        compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", self.scratch / "lib/libmpi.so.12"]
        subprocess.run(compiler, input=source, text=True, check=True)
        findings = self.doctor(PATH=f"{self.scratch}/bin:{PLAIN_PATH}")
        self.expect(findings, "mpi", "warn", "does not load Sennit", "as Debian's is")
        self.expect(findings, "mpi", "ok", "Open MPI")

    def test_a_bad_setting_and_a_mistyped_one(self):
        findings = self.doctor(code=FAILED, SENNIT_LINKS="smh", SENNIT_PROTS="20000")
        self.expect(findings, "settings", "fail", "did you mean shm", "unset SENNIT_LINKS")
        self.expect(findings, "settings", "warn", "SENNIT_PORTS", "rename")
        self.expect(
            self.doctor(SENNIT_LINKS="shm", SENNIT_PORTS="20000"), "settings", "ok", "SENNIT_PORTS=20000"
        )

    def test_ports_that_are_taken(self):
        with socket.create_server(("", 20000)):
            self.expect(
                self.doctor(code=FAILED, SENNIT_PORTS="20000"), "endpoint", "fail", "20000", "a range"
            )
            self.expect(self.doctor(SENNIT_PORTS="20000-20002"), "mpi", "ok")
        # The provider needs a second, for windows.
        if (Path(SENNIT).parents[1] / "lib/sennit/openmpi" / open_mpi_version()).exists():
            self.expect(self.doctor(SENNIT_PORTS="20000"), "mpi", "ok", "starts on Sennit's components")

    def test_only_a_link_local_address(self):
        setup = (
            "ip link add v0 type veth peer v1; ip link set v0 up; ip address add fe80::1/64 dev v0 nodad\n"
        )
        self.expect(self.doctor(under=after(setup)), "interfaces", "warn", "link-local", "ip address add")
        cured = self.doctor(under=after(setup + "ip address add 10.1.0.1/24 dev v0"))
        self.expect(cured, "interfaces", "ok", "10.1.0.1")

    def test_loopback_is_down(self):
        findings = self.doctor(code=FAILED, under=("unshare", "--net"))
        self.expect(findings, "link tcp", "fail", "Network is unreachable", "ip link set lo up")
        self.expect(self.doctor(under=after("")), "link tcp", "ok")

    def test_a_low_limit_on_descriptors(self):
        cure = self.expect(self.doctor(under=after("ulimit -Sn 100")), "descriptors", "warn", "open 100")
        self.expect(self.doctor(under=after("ulimit -Sn 100; " + cure.split("`")[1])), "descriptors", "ok")

    def test_denied_cross_process_reads(self):
        findings = self.doctor(
            under=(sys.executable, str(Path(__file__).resolve().with_name("deny_reads.py")))
        )
        self.expect(findings, "cross reads", "warn", "seccomp", "allow that call")
        self.expect(findings, "link shm", "ok")
        self.expect(self.doctor(), "cross reads", "ok")

    def test_rdma_ports_as_sysfs_shows_them(self):
        findings = self.doctor(under=after(FAKE_PORT + "ulimit -Sl 64"))
        self.expect(findings, "rdma", "warn", "no RoCE v2 GID", "IP address")
        self.expect(findings, "rdma", "warn", "lock only 64 KiB", "ulimit -l")
        self.expect(
            self.doctor(under=after(FAKE_PORT + "echo '2: INIT' >state")), "rdma", "warn", "INIT", "opensm"
        )
        routable = FAKE_PORT + "echo 0000::ffff:0a00:0001 >gids/3; echo 'RoCE v2' >gid_attrs/types/3"
        self.expect(self.doctor(under=after(routable)), "rdma", "ok", "GID 3")

    def test_a_missing_provider(self):
        (self.scratch / "bin").mkdir()
        copy = shutil.copy(SENNIT, self.scratch / "bin")
        libraries = str(Path(SENNIT).parents[1] / "lib")
        process = self.spawn(copy, "doctor", "--json", LD_LIBRARY_PATH=libraries, PATH=PLAIN_PATH)
        self.expect(
            self.findings(process, FAILED), "libfabric", "fail", "libsennit-fi.so is missing", "link to it"
        )
        os.remove(copy)
        os.symlink(SENNIT, copy)
        self.expect(self.findings(self.spawn(copy, "doctor", "--json", PATH=PLAIN_PATH)), "libfabric", "ok")

    def test_the_hint_that_rules_a_provider_out_is_named(self):
        findings = self.doctor("--for", " Open MPI\n", FI_PROVIDER="shm")
        # Debian 12's shm also refuses FI_LOCAL_COMM.
        old = any(it["fact"].startswith("libfabric 1.17:") for it in findings)
        hints = "caps FI_LOCAL_COMM; caps FI_REMOTE_COMM" if old else "caps FI_REMOTE_COMM"
        self.expect(findings, "for openmpi", "note", f"shm is ruled out by {hints}", "sennit run")
        self.expect(findings, "for openmpi", "ok", "sennit accepts")
        # libfabric's own tool agrees, and the cure works.
        ask = ("fi_info", "-t", "FI_EP_RDM", "-c", "FI_TAGGED|FI_REMOTE_COMM")
        self.fails(self.spawn(*ask, FI_PROVIDER="shm"), 61, "-61")
        self.assertIn("provider: sennit", self.succeeds(self.sennit("run", "--", *ask, FI_PROVIDER="shm")))

    def test_sennit_accepts_every_client(self):
        for client in ("mpich", "adios2"):
            findings = self.doctor("--for", client)
            self.expect(findings, f"for {client}", "ok", "sennit accepts")
        self.expect(findings, "for adios2", "note", "shm is ruled out by data_progress")
        self.fails(self.sennit("doctor", "--for", "lam"), BAD_INPUT, "adios2, mpich or openmpi")


if __name__ == "__main__":
    unittest.main()
