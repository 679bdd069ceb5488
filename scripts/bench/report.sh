#!/usr/bin/env bash
# Usage: report.sh [RUNS [BASELINE]]
#
# Measures `ckptrace report` on traces of growing size: the median of RUNS runs (default 3), with a warm page cache,
# on two cores, and with at most 1,024 open files. It needs GNU time, jq, a C compiler, and 5 GB in TMPDIR.
# BASELINE is another build of ckptrace. Its runs alternate with ours, and each row then ends with its figures.
set -euo pipefail
export LC_ALL=C
runs=${1:-3}
baseline=${2:+$(realpath "$2")}
cd "$(dirname "$0")/../.."

cargo build --quiet --release --bin ckptrace --example synthetic_trace
release=${CARGO_TARGET_DIR:-target}/release
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -n 1024
two_cores=$(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2], sep=",")')

# median COLUMN FILE: of the times of the runs.
median() {
    awk "{ print $1 }" "$work/$2" | sort -g | sed -n "$(((runs + 1) / 2))p"
}

# time_report BINARY FILE: adds one run to that file of times.
time_report() {
    command time -a -o "$work/$2" -f '%e %U %S %M' taskset -c "$two_cores" "$1" report "$work/trace" >/dev/null
}

# measure NAME: reports on the trace, prints a row, and deletes the trace.
# shellcheck disable=SC2016 # These are awk's columns.
measure() {
    local events run other=
    events=$("$release/ckptrace" report "$work/trace" --path /none --rank 0 --format json 2>/dev/null | jq .events)
    for ((run = 0; run < runs; run++)); do
        time_report "$release/ckptrace" ours
        [[ -z $baseline ]] || time_report "$baseline" theirs
    done
    [[ -z $baseline ]] || other="$(median '$1' theirs) $(median '$4' theirs)"
    echo "$events $(median '$1' ours) $(median '$2 + $3' ours) $(median '$4' ours) $other" | awk -v name="$1" '{
        printf "%-28s %11d %7.2f %7.2f %11.1f %9.1f", name, $1, $2, $3, $2 ? $1 / $2 / 1e6 : 0, $4 / 1024
        if (NF > 4) printf " %8.2f %9.1f %7.2fx", $5, $6 / 1024, $2 ? $5 / $2 : 0
        print "" }'
    rm -rf "$work"/{trace,ours,theirs}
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

printf '%-28s %11s %7s %7s %11s %9s' trace events 'wall s' 'CPU s' 'M events/s' 'peak MiB'
[[ -z $baseline ]] || printf ' %8s %9s %8s' 'other s' 'other MiB' speed-up
echo
synthetic '4 ranks' --writes 10000000
synthetic '4 ranks, 10x the writes' --writes 100000000
synthetic '4 ranks, random offsets' --writes 100000000 --random
synthetic '1 rank' --writes 100000000 --ranks 1
synthetic '1,000 ranks' --writes 1000000 --ranks 1000
synthetic '10,000 ranks' --writes 10000000 --ranks 10000
synthetic '100,000 ranks' --writes 100000000 --ranks 100000
"$release/ckptrace" run -o "$work/trace" -- dd if=/dev/zero of=/dev/null bs=64 count=10000000 2>/dev/null
measure 'dd, really traced'
cc -O1 tests/programs/churn.c -o "$work/churn"
churn 'one file replaced, 1M times' replace 1000000
churn 'made and deleted, 1M times' unlink 1000000
churn '1M distinct files' distinct 1000000
churn 'stat of 1M missing paths' missing 1000000
churn '4,000 renames of 4,000 files' folder 4000
