#!/usr/bin/env bash
# Usage: quick-test.sh
#
# Runs the unit tests and the fast end-to-end tests, for daily work. `cargo test` runs the rest too.
set -euo pipefail
cd "$(dirname "$0")/.."

# Without these, the tests that start DMTCP, MANA or an MPI job are ignored, unless such a program is on PATH.
unset DMTCP_ROOTS MANA_ROOT MPI_ROOTS CKPTRACE_TEST_INSTALL CKPTRACE_TEST_REQUIRE
# Each leaves out the tests whose names contain it. A new test is quick until it is listed here.
slow=(::dmtcp_ cluster:: html:: mpi:: own::real:: packages:: job::undo::generated:: report::churn:: safety::differential::)

cargo test --quiet --lib
cargo test --quiet --test e2e -- --quiet "${slow[@]/#/--skip=}"
