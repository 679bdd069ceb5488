"""Builds ckptrace with Spack, from the clone that holds this file."""

from pathlib import Path

from spack.package import *

# Spack's names come from the import above, as in every recipe.
# mypy: disable-error-code="import-not-found, name-defined, misc, call-arg"


class Ckptrace(CargoPackage):
    """An I/O tracer and analyzer for MPI jobs checkpointed with DMTCP."""

    git = Path(__file__).resolve().parents[4].as_uri()

    license("MIT")
    version("main", branch="main")

    depends_on("c", type="build")
    # The first release of spack-packages with such a Rust is v2026.06.0.
    depends_on("rust@1.94:", type="build")

    requires("platform=linux")
    requires("target=x86_64:", "target=aarch64:", policy="one_of")

    build_directory = "analyzer"
    build_args = ("--locked",)
    sanity_check_is_file = ("bin/ckptrace",)

    def test_demo(self) -> None:
        """Trace the built-in workload."""
        Executable(self.prefix.bin.ckptrace)("demo")
