#!/usr/bin/env bash
# Sourced by the tests here. It gives them $source, the root of the tree, and $scratch, which is removed at exit.
# shellcheck disable=SC2034
set -euo pipefail

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
source=$(realpath "$here/../..")
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT

cmake=${CMAKE:-cmake}
export CC=${CC:-cc} CXX=${CXX:-c++} SENNIT_INTERFACES=lo
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
unset LD_LIBRARY_PATH CMAKE_BUILD_TYPE

fail() {
  echo "${0##*/}: $1" >&2
  exit 1
}

# Skips the test unless all these programs are there.
need() {
  for program; do
    command -v "$program" >/dev/null && continue
    echo "${0##*/}: skipped, since $program is not installed: run scripts/deps" >&2
    exit 77
  done
}

# Skips the test if the build's compiler and libraries are not Debian's own.
need_system_compiler() {
  [[ $(command -v "$CXX") != /usr/bin/* ]] || return 0
  echo "${0##*/}: skipped, since $CXX is not the system's compiler" >&2
  exit 77
}

# Runs a command, and shows its output only if it fails.
quietly() {
  "$@" >"$scratch/output" 2>&1 && return
  cat "$scratch/output" >&2
  fail "this failed: $*"
}

# expect TEXT COMMAND...: the command succeeds, and prints the text.
expect() {
  quietly "${@:2}"
  grep -qF -- "$1" "$scratch/output" || fail "no '$1' from ${*:2}, which printed: $(<"$scratch/output")"
}
