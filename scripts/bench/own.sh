#!/usr/bin/env bash
# Usage: own.sh
#
# Times `report` on 2,000 and on 20,000 of a program's own checkpoints, and on as many restarts.
set -euo pipefail
cd "$(dirname "$0")/../.."
cargo build --quiet --release
ckptrace=$PWD/target/release/ckptrace
work=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$work"' EXIT
cc -O1 scripts/bench/resumer.c -o "$work/resumer"
cd "$work"

# measure NAME SCRIPT
measure() {
    local TIMEFORMAT="$1: %R s" counts
    "$ckptrace" run -q -o trace -- sh -c "$2"
    time "$ckptrace" report trace >/dev/null
    counts=$(for table in checkpoints restarts; do "$ckptrace" export trace --table $table | tail -n +2 | wc -l; done)
    echo "  checkpoints and restarts found: ${counts//$'\n'/, }"
    rm -r trace restart.*
}

for count in 2000 20000; do
    measure "$count checkpoints" "./resumer $count"
    measure "$count restarts" "for _ in \$(seq 0 $count); do ./resumer; done"
done
