# shellcheck shell=bash
# Steps of a MANA job of two ranks, beside those of scripts/job.sh.

export DMTCP_COORD_PORT=7779 DMTCP_TMPDIR=$PWD/dmtcp-tmp
mkdir -p "$DMTCP_TMPDIR"

no_coordinator() {
    ! dmtcp_command --status >/dev/null 2>&1
}

# start COMMAND...: in the background, with a new coordinator, since MANA's ends with its job.
start() {
    await no_coordinator
    mana_coordinator >>coordinator.log 2>&1
    await peers 0
    "$@" <&0 &
    job=$!
}

done_or_dead() {
    [[ -e done-$1 ]] || ! kill -0 "$job" 2>/dev/null
}

# advance N: returns when the job has made that step, and fails at once if it dies.
advance() {
    touch "step-$1"
    await done_or_dead "$1"
    [[ -e done-$1 ]] || { echo "the job died before step $1" >&2 && false; }
}

# checkpoint_and_crash: kills the job after a checkpoint, as a failure would.
checkpoint_and_crash() {
    checkpoint 2
    dmtcp_command --kill >/dev/null
    wait "$job" || true
}

# with_stack KIBIBYTES COMMAND...: the limit decides where the kernel puts a new process's mappings.
with_stack() {
    ulimit -s "$1"
    "${@:2}"
}

# measure_ranks NAME: as `measure` of the DMTCP tests, for the images of all ranks.
measure_ranks() {
    stat -c '%n %s %s' "$PWD"/ckpt_rank_*/ckpt_*.dmtcp >"$1.sizes"
}
