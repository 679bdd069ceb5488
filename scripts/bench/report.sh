#!/usr/bin/env bash
# Usage: report.sh [RUNS]
#
# Measures `ckptrace report` on traces of growing size: the median of RUNS runs (default 3), with a warm page cache,
# on two cores, and with at most 1,024 open files. It needs GNU time, jq, a C compiler, and 5 GB in TMPDIR.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")/../.."

runs=${1:-3}
cargo build --quiet --release --bin ckptrace --example synthetic_trace
release=${CARGO_TARGET_DIR:-target}/release
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -n 1024
two_cores=$(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2], sep=",")')

# median COLUMN: of the times of the runs.
median() {
    awk "{ print $1 }" "$work/times" | sort -g | sed -n "$(((runs + 1) / 2))p"
}

# measure NAME: reports on the trace, prints a row, and deletes the trace.
measure() {
    local events run
    events=$("$release/ckptrace" report "$work/trace" --path /none --format json | jq .events)
    for ((run = 0; run < runs; run++)); do
        command time -a -o "$work/times" -f '%e %U %S %M' \
            taskset -c "$two_cores" "$release/ckptrace" report "$work/trace" >/dev/null
    done
    # shellcheck disable=SC2016 # These are awk's columns.
    echo "$events $(median '$1') $(median '$2 + $3') $(median '$4')" | awk -v name="$1" '{
        printf "%-28s %11d %7.2f %7.2f %11.1f %9.1f\n", name, $1, $2, $3, $2 ? $1 / $2 / 1e6 : 0, $4 / 1024 }'
    rm -r "$work/trace" "$work/times"
}

# synthetic NAME OPTION...
synthetic() {
    "$release/examples/synthetic_trace" "$work/trace" "${@:2}"
    measure "$1"
}

# churn NAME LOAD COUNT: traces that load of the tests' program.
churn() {
    mkdir "$work/files"
    env -C "$work/files" "$(realpath "$release/ckptrace")" run -q -o "$work/trace" -- "$work/churn" "$2" "$3"
    rm -r "$work/files"
    measure "$1"
}

printf '%-28s %11s %7s %7s %11s %9s\n' trace events 'wall s' 'CPU s' 'M events/s' 'peak MiB'
synthetic '4 ranks' --writes 10000000
synthetic '4 ranks, 10x the writes' --writes 100000000
synthetic '4 ranks, random offsets' --writes 100000000 --random
synthetic '1 rank' --writes 100000000 --ranks 1
synthetic '1,000 ranks' --writes 1000000 --ranks 1000
synthetic '10,000 ranks' --writes 10000000 --ranks 10000
"$release/ckptrace" run -o "$work/trace" -- dd if=/dev/zero of=/dev/null bs=64 count=10000000 2>/dev/null
measure 'dd, really traced'
cc -O1 tests/programs/churn.c -o "$work/churn"
churn 'one file replaced, 1M times' replace 1000000
churn 'made and deleted, 1M times' unlink 1000000
churn '1M distinct files' distinct 1000000
churn 'stat of 1M missing paths' missing 1000000
churn '4,000 renames of 4,000 files' folder 4000
