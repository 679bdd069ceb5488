#!/usr/bin/env bash
# Usage: dmtcp.sh [ROUNDS [NAS_BINARY]]
#
# Measures what tracing adds to a checkpoint and to a restart, with ckptrace and DMTCP from PATH: for one process that
# holds MIB of memory (default 1024), and for a 4-rank MPI job if one is given. Images are not compressed, and go
# under TMPDIR. Traced and untraced rounds alternate; each figure is a median with its range.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
[[ ${ISOLATED-} ]] || ISOLATED=1 exec "$here/../isolate.sh" 3600 bash "$0" "$@"
# shellcheck source=scripts/job.sh
. "$here/../job.sh"

rounds=${1:-9}
nas=${2:+$(realpath "$2")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cc -O1 "$here/holder.c" -o holder
coordinator --interval 0

# note FIGURE VALUE: keeps a measurement of the present kind of round.
note() {
    echo "$2" >>"$1.$kind"
}

since() {
    awk -v start="$1" -v end="${2:-$EPOCHREALTIME}" 'BEGIN { print end - start }'
}

end_job() {
    kill_job
    wait
}

# The program's own clock times both steps.
one_process() {
    local start end pause
    rm -f woke
    "${tool[@]}" dmtcp_launch --no-gzip ./holder "${MIB:-1024}" 2>>log &
    await test -s woke
    rm woke
    dmtcp_command --checkpoint >/dev/null
    await test -s woke
    read -r _ pause <woke
    note pause "$pause"
    note image "$(($(stat -c %s ckpt_*.dmtcp) / 1024))"
    end_job

    rm woke
    start=$EPOCHREALTIME
    "${tool[@]}" dmtcp_restart ckpt_*.dmtcp 2>>log &
    await test -s woke
    read -r end _ <woke
    note restart "$(since "$start" "$end")"
    end_job
}

# The coordinator is polled, so these are good to about 50 ms.
mpi_job() {
    local start
    "${tool[@]}" dmtcp_launch --no-gzip mpiexec -n 4 "$nas" >>log 2>&1 &
    await running 6
    sleep 3
    start=$EPOCHREALTIME
    checkpoint 6
    note mpi-checkpoint "$(since "$start")"
    end_job

    start=$EPOCHREALTIME
    "${tool[@]}" dmtcp_restart ckpt_*.dmtcp >>log 2>&1 &
    await running 6
    note mpi-restart "$(since "$start")"
    end_job
}

for job in one_process ${nas:+mpi_job}; do
    for ((round = 0; round < 2 * rounds; round++)); do
        # In the order ABBA, neither kind always follows the other.
        if (((round + 1) / 2 % 2)); then
            kind=traced tool=(ckptrace run -q -o trace --)
        else
            kind=untraced tool=(env)
        fi
        "$job"
        rm -rf ckpt_* trace
    done
done

# show FIGURE TITLE
show() {
    paste <(sort -g "$1.untraced") <(sort -g "$1.traced") | awk -v title="$2" '
        { plain[NR] = $1; traced[NR] = $2 }
        END {
            middle = int((NR + 1) / 2)
            printf "%-28s untraced %.7g (%.7g to %.7g), traced %.7g (%.7g to %.7g): %+.4g, %.3fx\n", title,
                plain[middle], plain[1], plain[NR], traced[middle], traced[1], traced[NR],
                traced[middle] - plain[middle], traced[middle] / plain[middle]
        }'
}

show pause "checkpoint pause, s"
show image "image, KiB"
show restart "restart, s"
if [[ $nas ]]; then
    show mpi-checkpoint "MPI job's checkpoint, s"
    show mpi-restart "MPI job's restart, s"
fi
