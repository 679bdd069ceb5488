#!/usr/bin/env bash
# Usage: image.sh [ROUNDS [MIB]]
#
# Checkpoints four ranks that hold MIB each (default 256), with and without gzip, ROUNDS times (default 5). Each round
# times `ckptrace image` and `verify` beside `cat` or `gzip -t` of the images, and sets `ckptrace replay`, on the same
# storage, against the time that the checkpoint spent in it. It prints the median and the range of each ratio.
#
# The replay's ratios need an idle machine: under load, the scheduler gives four ranks more time than one replay.
#
# It needs DMTCP and MPICH on PATH, GNU time, jq, and 10 times MIB in TMPDIR. CKPTRACE names a binary to use.
set -euo pipefail
export LC_ALL=C
root=$(cd "$(dirname "$0")/../.." && pwd)

if [[ ${1-} != --isolated ]]; then
    if [[ -z ${CKPTRACE-} ]]; then
        cargo build --quiet --release --bin ckptrace --manifest-path "$root/Cargo.toml"
        CKPTRACE=${CARGO_TARGET_DIR:-$root/target}/release/ckptrace
    fi
    CKPTRACE=$(realpath "$CKPTRACE")
    export CKPTRACE
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    cc -O1 "$root/tests/programs/holder.c" -o holder
    bash "$root/scripts/isolate.sh" 3600 bash "$root/scripts/bench/image.sh" --isolated "${1:-5}" "${2:-256}"
    exit
fi

rounds=$2 mebibytes=$3
# shellcheck source=scripts/job.sh
. "$root/scripts/job.sh"

# timed COMMAND...: prints its seconds and its peak memory in MiB.
timed() {
    local start=$EPOCHREALTIME
    command time -o peak -f %M "$@" >/dev/null
    awk "{ print $EPOCHREALTIME - $start, \$1 / 1024 }" peak
}

uncache() {
    for image in ckpt_*.dmtcp; do dd if="$image" iflag=nocache count=0 status=none; done
}

# round WAY READER...: adds a line of figures to WAY.figures.
round() {
    # The checkpoint replaces images that are on the disk, as the replay does.
    checkpoint 6
    sync -f .
    checkpoint 6
    local reader image verify with_trace cold replay duration
    reader=$(timed "${@:2}" ckpt_*.dmtcp)
    image=$(timed "$CKPTRACE" image ckpt_*.dmtcp)
    verify=$(timed "$CKPTRACE" verify --no-trace ckpt_*.dmtcp)
    with_trace=$(timed "$CKPTRACE" verify ckpt_*.dmtcp)
    sync -f .
    cold=$(uncache && timed "${@:2}" ckpt_*.dmtcp && uncache && timed "$CKPTRACE" verify --no-trace ckpt_*.dmtcp)
    rm ckpt_*.dmtcp
    sync -f .
    # Writes are faster into the memory that those images just gave up.
    sleep 10
    replay=$("$CKPTRACE" replay "$1" --target . --format json |
        jq -r '[(.write | .storage_s, .traced_storage_s, .duration_s),
            (.estimated_pause_range_s // [.estimated_pause_s])[0, -1] / .traced_pause_s] | @tsv')
    duration=$("$CKPTRACE" report "$1" --format json | jq '.checkpoints[-1].duration_s')
    echo "$reader $image $replay $duration $verify ${cold/$'\n'/ } $with_trace" >>"$1.figures"
}

# row WAY NAME EXPRESSION: the median and the range of an awk expression over the rounds.
row() {
    # shellcheck disable=SC2016 # These are awk's columns.
    local names='reader = $1; image = $3; peak = $4; replay = $5; traced = $6; elapsed = $7; least = $8
        most = $9; duration = $10; verify = $11; verify_peak = $12; cold_reader = $13; cold_verify = $15
        with_trace = $17'
    awk "{ $names; print $3 }" "$1.figures" | sort -g |
        awk -v name="$1: $2" '{ v[NR] = $1 } END {
            printf "%-52s %7.2f %7.2f %7.2f\n", name, v[int((NR + 1) / 2)], v[1], v[NR] }'
}

# shellcheck disable=SC2119 # It needs no option.
coordinator
printf '%-52s %7s %7s %7s\n' "DMTCP $(dmtcp_launch --version | awk 'NR == 1 { print $NF }')" median least most
for way in gzip no-gzip; do
    if [[ $way == gzip ]]; then reader=(gzip -t); else reader=(cat); fi
    rm -f ready.*
    "$CKPTRACE" run -o "$way" -- dmtcp_launch "--$way" mpiexec -n 4 ./holder -a "$mebibytes" >job.log 2>&1 &
    for rank in 0 1 2 3; do await test -e "ready.$rank"; done
    for ((count = 0; count < rounds; count++)); do round "$way" "${reader[@]}"; done
    kill_job
    wait
    row "$way" 'image, seconds' image
    row "$way" "image / ${reader[*]}" 'image / reader'
    row "$way" 'image, peak MiB' peak
    row "$way" 'verify, seconds' verify
    row "$way" 'verify with the trace, seconds' with_trace
    row "$way" "${reader[*]} / verify" 'reader / verify'
    row "$way" "${reader[*]} / verify, from the disk" 'cold_reader / cold_verify'
    row "$way" 'verify, peak MiB' verify_peak
    row "$way" 'traced time in writes and fsync, seconds' traced
    row "$way" 'replay / traced, in writes and fsync' 'replay / traced'
    row "$way" 'replay / traced, first open to last write' 'elapsed / duration'
    row "$way" 'least estimated / traced pause' least
    row "$way" 'most estimated / traced pause' most
done
