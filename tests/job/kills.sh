# shellcheck shell=bash
# Disturbs a job by seed, and runs its line again until it ends.

export MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD=1000000000

is_writing() {
    compgen -G 'job/checkpoint-*/*.temp' >/dev/null
}

# until_moment NAME: returns at such a moment, or when the job is over.
until_moment() {
    case $1 in
    start) sleep "0.$((RANDOM % 4))$((RANDOM % 10))" ;;
    restart) until says_or_is_over 'starting'; do sleep 0.005; done && sleep "0.$((RANDOM % 2))$((RANDOM % 10))" ;;
    checkpoint) until is_writing || is_over; do sleep 0.002; done && sleep "0.0$((RANDOM % 5))" ;;
    check) until_moment checkpoint && while is_writing && ! is_over; do sleep 0.002; done && sleep "0.0$((RANDOM % 10))" ;;
    clean-up) until says_or_is_over 'is sound'; do :; done ;;
    any) sleep "$((RANDOM % 2)).$((RANDOM % 10))" ;;
    esac
}

# disturb HOW PROGRAM: a process may be gone by the time that it is signalled.
disturb() {
    local all
    mapfile -t all < <(below "${job:?}")
    case $1 in
    USR1 | TERM | INT | KILL) kill "-$1" "$job" ;;
    # As Slurm does at a time limit.
    TERM-all) kill -TERM "${all[@]}" ;;
    lost-node) kill -KILL "${all[@]}" || true && rm -f /dev/shm/ckptrace-* ;;
    one-process) ps -o pid=,comm= -p "${all[*]}" | awk -v name="$2" '$2 ~ name { pid = $1 } END { print pid }' | xargs -r kill -KILL ;;
    esac 2>/dev/null || true
}

# run_disturbed SEED PROGRAM COMMAND...: PROGRAM is the start of the name of the processes that compute.
run_disturbed() {
    local moments=(start restart checkpoint check clean-up any any) ways=(USR1 TERM INT KILL KILL TERM-all lost-node lost-node one-process)
    local options=(--every 0.5s --patience 20s) moment way status was_stopped=false is_under_way
    RANDOM=$1
    touch disturbances
    ((RANDOM % 2)) || options+=(--no-gzip)
    ((RANDOM % 5)) || options+=(--stock)
    for _ in 1 2 3; do
        moment=${moments[RANDOM % ${#moments[@]}]} way=${ways[RANDOM % ${#ways[@]}]} status=0
        start "${options[@]}" -- "${@:3}"
        until_moment "$moment"
        is_under_way=$(grep -c starting now || true)
        is_over || echo "$way $moment" >>disturbances
        disturb "$way" "$2"
        wait "$job" || status=$?
        echo "($way at $moment: $status)" >>now
        # No step follows a last checkpoint, so there is nothing to undo.
        if $was_stopped && grep -m 1 -E 'brought|starting' now | grep -q brought; then status=wrong; fi
        case $way:$status:$is_under_way in
        *:0:* | *:75:* | KILL:137:* | lost-node:137:* | TERM-all:76:* | one-process:76:* | *:76:0 | *:1[34]?:0) ;;
        *) cat said now >&2 && false ;;
        esac
        was_stopped=false
        ((status != 75)) || was_stopped=true
    done
    start "${options[@]:2}" --every 2s -- "${@:3}"
    ends_with 0
}
