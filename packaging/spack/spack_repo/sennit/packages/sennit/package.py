from pathlib import Path

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import *


class Sennit(CMakePackage):
    """A communication library for HPC and AI clusters, with a C++ API, a libfabric provider and OpenSHMEM."""

    # Sennit has no public address, so the source is the checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("Apache-2.0")

    version("main", branch="main")

    variant("cli", default=True, description="Build the sennit command")
    variant("libfabric", default=True, description="Build the libfabric provider and the ofi link")
    variant("shmem", default=True, description="Build OpenSHMEM")
    variant("verbs", default=True, description="Build the rc and ud links")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("fmt@9:")
    depends_on("libfabric@1.17:", when="+libfabric")
    depends_on("libsodium")
    depends_on("openssl@1.1.1:")
    depends_on("rdma-core", when="+verbs")

    with when("+cli"):
        depends_on("cli11@2.1:")
        depends_on("nlohmann-json@3.11:")

    with when("+shmem"):
        depends_on("pmix@3:")
        depends_on("python@3.10:", type="build")

    conflicts("%gcc@:11", msg="Sennit needs GCC 12 or later")
    requires("platform=linux", msg="Sennit runs only on Linux")

    def cmake_args(self):
        return [
            self.define("BUILD_TESTING", False),
            self.define("SENNIT_WITH_OPENSSL", True),
            self.define("SENNIT_WITH_SODIUM", True),
            self.define_from_variant("SENNIT_BUILD_PROVIDER", "libfabric"),
            self.define_from_variant("SENNIT_WITH_OFI", "libfabric"),
            self.define_from_variant("SENNIT_WITH_PMIX", "shmem"),
            self.define_from_variant("SENNIT_WITH_VERBS", "verbs"),
            self.define_from_variant("SENNIT_BUILD_CLI", "cli"),
            self.define("SENNIT_BUILD_OPENMPI", False),
            self.define_from_variant("SENNIT_BUILD_SHMEM", "shmem"),
        ]

    def setup_run_environment(self, env):
        env.prepend_path("FI_PROVIDER_PATH", self.prefix.lib.libfabric)
