#!/usr/bin/env bash
# Usage: dmtcp.sh [ROUNDS [NAS_BINARY]]
#
# Measures what tracing adds to checkpoints and restarts, with ckptrace and DMTCP from PATH. PARTS chooses among:
#
#   pause    CHECKPOINTS checkpoints a round (default 20) of one process that holds PAUSE_MIB of memory (default 16)
#   restart  a checkpoint and RESTARTS restarts a round (default 3) of one that holds MIB (default 1024)
#   mpi      a checkpoint and a restart a round of NAS_BINARY on 4 ranks, which is 6 processes
#   files    that job's trace files after each of three gzip checkpoints, and after a restart; one round
#
# The default is all that can run. Images go under TMPDIR, and only `files` compresses them. Each traced measurement is
# paired with an untraced one next to it in time, and the job's own clock takes both.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
[[ ${ISOLATED-} ]] || ISOLATED=1 exec "$here/../isolate.sh" 3600 bash "$0" "$@"
# shellcheck source=scripts/job.sh
. "$here/../job.sh"

rounds=${1:-9}
nas=${2:+$(realpath "$2")}
read -ra parts <<<"${PARTS:-pause restart ${nas:+mpi files}}"
for part in "${parts[@]}"; do
    case $part in
    pause | restart) ;;
    mpi | files) : "${nas:?the part $part needs NAS_BINARY}" ;;
    *) echo "no such part: $part" >&2 && exit 2 ;;
    esac
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cc -O1 -fPIC "$here/holder.c" -o holder
cc -O1 -fPIC -shared -I "$(dirname "$(realpath "$(command -v dmtcp_launch)")")/../include" "$here/stopwatch.c" -o stopwatch.so

# as KIND: turns to the folder and the coordinator of the job that is `traced` or `untraced`. The folders' names are
# equally long, because DMTCP reads paths byte by byte.
as() {
    kind=$1
    if [[ $kind == traced ]]; then
        tool=(ckptrace run -q -o trace --) DMTCP_COORD_PORT=7780
    else
        tool=(env) DMTCP_COORD_PORT=7779
    fi
    mkdir -p "$work/$DMTCP_COORD_PORT"
    cd "$work/$DMTCP_COORD_PORT"
    export DMTCP_COORD_PORT DMTCP_TMPDIR=$PWD/dmtcp-tmp
}

# both STEP...: takes it once as each kind. In the order ABBA, neither kind always follows the other.
declare -A turns
both() {
    local order=(untraced traced) each
    turns[$1]=$((${turns[$1]-0} + 1))
    ((turns[$1] % 2)) || order=(traced untraced)
    for each in "${order[@]}"; do
        as "$each"
        "$@"
    done
}

# note FIGURE EXPRESSION: keeps a measurement of the present kind.
note() {
    awk "BEGIN { printf \"%.6f\n\", $2 }" >>"$work/$1.$kind"
}

# show FIGURE TITLE: medians, with quartiles. The interval is that of the median difference, by the sign test.
show() {
    local pairs
    pairs=$(paste "$work/$1.untraced" "$work/$1.traced")
    sorted() { awk "{ printf \"%.6f\n\", $1 }" <<<"$pairs" | sort -g; }
    # shellcheck disable=SC2016
    paste <(sorted '$1') <(sorted '$2') <(sorted '$2 - $1') <(sorted '$2 / $1') | awk -v title="$2" '
        function at(column, share,    place, low) {
            place = 1 + (NR - 1) * share
            low = int(place)
            return cell[low, column] + (place - low) * (cell[low + 1, column] - cell[low, column])
        }
        function spread(column, format) {
            return sprintf(format " (" format " to " format ")", at(column, 0.5), at(column, 0.25), at(column, 0.75))
        }
        { for (column = 1; column <= NF; column++) cell[NR, column] = $column }
        END {
            printf "%s, %d pairs\n  untraced %s, traced %s\n", title, NR, spread(1, "%.1f"), spread(2, "%.1f")
            printf "  added %s, ratio %s\n", spread(3, "%+.2f"), spread(4, "%.3f")
            low = int((NR + 1) / 2 - 0.98 * sqrt(NR))
            if (low >= 1) printf "  95%% interval of the median added: %+.2f to %+.2f\n", cell[low, 3], cell[NR + 1 - low, 3]
        }'
}

declare -A job
start() {
    "${tool[@]}" "$@" >>log 2>&1 &
    job[$kind]=$!
}

end_job() {
    kill_job
    wait "${job[$kind]}" || true
}

clean() {
    rm -rf ckpt_* trace resumed
}

prepare() {
    coordinator --interval 0
    # Waiting on a pipe takes no core from the job, as polling would.
    mkfifo woke
}

# Sets $end, $pause and $cpu from the holder's next line.
await_holder() {
    local line
    line=$(timeout 180 cat woke)
    read -r end pause cpu <<<"$line"
}

start_holder() {
    start dmtcp_launch --no-gzip ../holder "$1"
    await_holder
}

# checkpoint_holder FIGURE
checkpoint_holder() {
    await running 1
    dmtcp_command --checkpoint >/dev/null
    await_holder
    note "$1" "$pause * 1000"
    note "$1-cpu" "$cpu * 1000"
    note "$1-image" "$(stat -c %s ckpt_*.dmtcp) / 1024"
}

part_pause() {
    for ((round = 0; round < rounds; round++)); do
        both start_holder "${PAUSE_MIB:-16}"
        for ((count = 0; count < ${CHECKPOINTS:-20}; count++)); do
            both checkpoint_holder pause
        done
        both end_job
        both clean
    done
    show pause "Pause of ${PAUSE_MIB:-16} MiB, ms"
    show pause-cpu "CPU time in that pause, ms"
    show pause-image "Its image, KiB"
}

leave_image() {
    start_holder "${MIB:-1024}"
    checkpoint_holder large
    end_job
    # Or it would be written back during a restart.
    sync ckpt_*.dmtcp
}

restart_holder() {
    local begin=$EPOCHREALTIME
    start dmtcp_restart ckpt_*.dmtcp
    await_holder
    note restart "($end - $begin) * 1000"
    end_job
}

part_restart() {
    for ((round = 0; round < rounds; round++)); do
        both leave_image
        for ((count = 0; count < ${RESTARTS:-3}; count++)); do
            both restart_holder
        done
        both clean
    done
    show large "Pause of ${MIB:-1024} MiB, ms"
    show restart "Restart of ${MIB:-1024} MiB, ms"
}

all_resumed() {
    [[ -e resumed ]] && (($(wc -l <resumed) == 6))
}

# Sets $suspended and $end: when the first process stopped, and when the last one went on.
await_job() {
    await all_resumed
    suspended=$(cut -d ' ' -f 1 resumed | sort -g | sed -n 1p)
    end=$(cut -d ' ' -f 2 resumed | sort -g | tail -n 1)
    rm resumed
}

# start_mpi OPTION
start_mpi() {
    start dmtcp_launch "$1" --with-plugin "$work/stopwatch.so" mpiexec -n 4 "$nas"
    await running 6
    sleep 3
}

checkpoint_mpi() {
    start_mpi --no-gzip
    dmtcp_command --checkpoint >/dev/null
    await_job
    note mpi-pause "($end - $suspended) * 1000"
    end_job
    sync ckpt_*.dmtcp
}

restart_mpi() {
    local begin=$EPOCHREALTIME
    start dmtcp_restart ckpt_*.dmtcp
    await_job
    note mpi-restart "($end - $begin) * 1000"
    end_job
}

part_mpi() {
    for ((round = 0; round < rounds; round++)); do
        both checkpoint_mpi
        both restart_mpi
        both clean
    done
    show mpi-pause "Pause of the MPI job, ms"
    show mpi-restart "Restart of the MPI job, ms"
}

count_files() {
    echo "Trace files $1: $(find trace -type f | wc -l)"
}

part_files() {
    as traced
    start_mpi --gzip
    count_files "before a checkpoint"
    for count in 1 2 3; do
        checkpoint 6
        await_job
        count_files "after gzip checkpoint $count"
    done
    end_job
    start dmtcp_restart ckpt_*.dmtcp
    await_job
    end_job
    count_files "after a restart"
    clean
}

both prepare
for part in "${parts[@]}"; do
    "part_$part"
done
