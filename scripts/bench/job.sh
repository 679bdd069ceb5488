#!/usr/bin/env bash
# Usage: job.sh ROUNDS NAS_BINARY
#
# Sets `ckptrace job` beside `job --stock` and DMTCP alone, with ckptrace, DMTCP and MPICH from PATH. PARTS chooses among:
#
#   gzip     NAS_BINARY on 4 ranks
#   no-gzip  the same with plain images
#   doubles  one process that holds MIB of smooth doubles (default 512), with gzip
#
# In each round every kind launches the job, takes two checkpoints, is killed and restarts. The second checkpoint is
# measured, since only that has an older one to replace. A plugin takes the times inside the job. Images go under TMPDIR.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
[[ ${ISOLATED-} ]] || ISOLATED=1 exec "$here/../isolate.sh" 7200 bash "$0" "$@"
# shellcheck source=scripts/job.sh
. "$here/../job.sh"

rounds=${1:?usage: job.sh ROUNDS NAS_BINARY}
nas=$(realpath "${2:?usage: job.sh ROUNDS NAS_BINARY}")
read -ra parts <<<"${PARTS:-gzip no-gzip doubles}"
kinds=(dmtcp stock job)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cc -O1 "$here/doubles.c" -o doubles -lm
cc -O1 -fPIC -shared -I "$(dirname "$(realpath "$(command -v dmtcp_launch)")")/../include" "$here/stopwatch.c" -o stopwatch.so
export DMTCP_PLUGIN=$work/stopwatch.so

note() {
    awk "BEGIN { printf \"%.6f\n\", $2 }" >>"$work/$part.$1.$kind"
}

# stamp: passes on each line after the time at which it came.
stamp() {
    while read -r line; do echo "$EPOCHREALTIME $line"; done
}

start() {
    rm -f resumed
    begin=$EPOCHREALTIME
    case $kind:$1 in
    dmtcp:launch) dmtcp_launch "${options[@]}" "${command[@]}" &>log & ;;
    dmtcp:restart) dmtcp_restart ckpt_*.dmtcp &>log & ;;
    stock:*) ckptrace job --dir job --every 1h --stock "${options[@]}" -- "${command[@]}" >log 2> >(stamp >said) & ;;
    job:*) ckptrace job --dir job --every 1h "${options[@]}" -- "${command[@]}" >log 2> >(stamp >said) & ;;
    esac
    job=$!
}

have_resumed() {
    [[ -e resumed ]] && (($(wc -l <resumed) >= processes))
}

# await_job: sets `suspended` and `end`, over all processes.
await_job() {
    until have_resumed; do sleep 0.2; done
    suspended=$(sort -n resumed | awk 'NR == 1 { print $1 }') end=$(sort -nk 2 resumed | awk 'END { print $2 }')
}

take_checkpoint() {
    rm -f resumed
    dmtcp_command --checkpoint >/dev/null
    await_job
    [[ $kind == dmtcp ]] || await grep -q "checkpoint $1 is sound" said
    sync
    sleep 1
}

end_job() {
    if [[ $kind == dmtcp ]]; then kill_job; else kill -QUIT "$job"; fi
    wait "$job" || true
}

measure() {
    mkdir "$work/run"
    cd "$work/run"
    export DMTCP_COORD_PORT=7779
    [[ $kind != dmtcp ]] || coordinator --interval 0
    start launch
    [[ $kind == dmtcp ]] || { await test -s job/port && DMTCP_COORD_PORT=$(<job/port); }
    await running "$processes"
    if [[ $part == doubles ]]; then await test -e filled; else sleep 3; fi
    take_checkpoint 1
    take_checkpoint 2
    note pause "$end - $suspended"
    note stored "$(find . -name 'ckpt_*.dmtcp' -printf '%s+')0"
    end_job

    start restart
    await_job
    note resume "$end - $begin"
    [[ $kind == dmtcp ]] || begin=$(awk '/restarting from/ { print $1 }' said)
    note restart "$end - $begin"
    end_job
    [[ $kind != dmtcp ]] || dmtcp_command --quit >/dev/null
    unset DMTCP_TMPDIR
    cd "$work"
    rm -r run
}

# spread: the median of the numbers that it reads, and their range.
spread() {
    sort -n | awk '{ all[NR] = $1 } END { printf "%.2f (%.2f to %.2f)", (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2, all[1], all[NR] }'
}

# show FIGURE TITLE DIVISOR RATIO: RATIO is an expression of the figures of one round.
show() {
    printf '| %s | %s |' "$part" "$2"
    for kind in "${kinds[@]}"; do printf ' %s |' "$(awk "{ print \$1 / $3 }" "$part.$1.$kind" | spread)"; done
    printf ' %s |\n' "$(paste "$part.$1".{stock,job} | awk "{ stock = \$1; job = \$2; print $4 }" | spread)"
}

echo '| Job | Figure | DMTCP alone | job --stock | job | Ratio |'
for part in "${parts[@]}"; do
    case $part in
    gzip) options=() command=(mpiexec -n 4 "$nas") processes=6 ;;
    no-gzip) options=(--no-gzip) command=(mpiexec -n 4 "$nas") processes=6 ;;
    doubles) options=() command=("$work/doubles" "${MIB:-512}") processes=1 ;;
    *) echo "no such part: $part" >&2 && exit 2 ;;
    esac
    for round in $(seq "$rounds"); do
        # No kind always follows the same other.
        for turn in 0 1 2; do
            kind=${kinds[(round + turn * (1 + round % 2)) % 3]}
            measure
        done
    done
    show pause 'Pause, s' 1 'stock / job'
    show restart 'Restart, s' 1 'stock / job'
    show resume 'With the checks before it, s' 1 'stock / job'
    show stored 'Stored, MiB' 1048576 'job / stock'
done
