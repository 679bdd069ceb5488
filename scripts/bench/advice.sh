#!/usr/bin/env bash
# Usage: advice.sh
#
# Follows each piece of advice of `ckptrace image` on a real job, restarts that job, and prints what was estimated beside
# what was saved. Times are differences of the median pause of 15 checkpoints.
#
# It needs DMTCP and MPICH on PATH, pigz, zstd, jq, and 4 GiB in TMPDIR, best a tmpfs other than /dev/shm: a disk's
# times vary by more than some advice saves. CKPTRACE names a binary to use.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

if [[ ${1-} != --isolated ]]; then
    if [[ -z ${CKPTRACE-} ]]; then
        cargo build --quiet --release --bin ckptrace --manifest-path "$root/Cargo.toml"
        CKPTRACE=${CARGO_TARGET_DIR:-$root/target}/release/ckptrace
    fi
    PATH=$(dirname "$(realpath "$CKPTRACE")"):$PATH
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    MPICH_CC=cc mpicc -O1 -DWITH_MPI "$root/tests/programs/stepper.c" -o stepper
    bash "$root/scripts/isolate.sh" 1800 bash "$root/scripts/bench/advice.sh" --isolated
    exit
fi

# shellcheck source=scripts/job.sh
. "$root/scripts/job.sh"

# measure NAME LAUNCH RANKS: leaves the last images here, and their bytes and the median pause in NAME.json.
measure() {
    rm -rf ckpt_* step-* done-* stop verified
    ckptrace run -q -o "$1" -- bash -c "${2/YOUR_COMMAND/mpiexec -n $3 ./stepper 16}" >>job.log 2>&1 &
    await test -e done-0
    for _ in {1..15}; do checkpoint $(($3 + 2)); done
    kill_job
    wait
    ckptrace report "$1" --format json | jq '.checkpoints | {bytes: last.stored_bytes, pause: (map(.pause_s) | sort)[7]}' >"$1.json"
}

restart() {
    touch stop
    dmtcp_restart ckpt_*.dmtcp >>job.log 2>&1
    await test -e verified
    await peers 0
}

# try KIND OPTION RANKS
try() {
    measure "$1-before" "dmtcp_launch $2 YOUR_COMMAND" "$3"
    ckptrace image . --advice --trace "$1-before" --format json | jq -e --arg kind "$1" '.findings[] | select(.kind == $kind)' >advice.json ||
        { echo "no advice of kind $1" >&2 && return 1; }
    if [[ $1 == archive ]]; then
        bash -c "$(jq -r .command advice.json)" 2>>job.log
        jq ".bytes = $(stat -c %s images.tar.zst)" "$1-before.json" >"$1.json"
        rm ckpt_*.dmtcp
        zstd -dc --long=31 images.tar.zst | tar -xPf -
    else
        measure "$1" "$(jq -r .command advice.json)" "$3"
    fi
    restart
    jq -rs '[.[0].kind, (.[0].bytes_saved, .[1].bytes - .[2].bytes | . / 1048576), .[0].seconds_saved, .[1].pause - .[2].pause] | @tsv' \
        advice.json "$1-before.json" "$1.json" | xargs printf '%-18s %10.1f %10.1f %10.2f %10.2f\n'
}

# shellcheck disable=SC2119 # It needs no option.
coordinator
printf '%-18s %10s %10s %10s %10s\n' '' 'MiB, est.' 'MiB saved' 's, est.' 's saved'
try gzip --no-gzip 2
try no_gzip --gzip 2
try pigz --gzip 1
try mpi_shared_memory --no-gzip 16
try archive --no-gzip 4
