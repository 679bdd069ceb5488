# shellcheck shell=bash
# Steps of the tests of `ckptrace job`. The job works in the folder "work", and all that it says goes to "said".

mkdir -p work
top=$PWD
touch said

# inputs FOLDER: the files that worker.py needs.
inputs() {
    mkdir -p "$1"
    head -c 32 /dev/zero | tee "$1/held" >"$1/reopened"
    echo before | tee "$1/log" >"$1/state"
}

# undisturbed COMMAND...: leaves its files in "due".
undisturbed() {
    inputs due
    inputs work
    (cd due && "$@")
}

# start ARGUMENT...: in the background. What it says from now on is in "now".
start() {
    [[ ! -e now ]] || cat now >>said
    : >now
    (cd work && exec ckptrace job --dir "$top/job" "$@" 2>>"$top/now") <&0 &
    job=$!
}

is_over() {
    ! kill -0 "$job" 2>/dev/null
}

says_or_is_over() {
    grep -q -- "$1" now || is_over
}

# says PATTERN: waits for it.
says() {
    await says_or_is_over "$1"
    grep -q -- "$1" now || { cat said now >&2 && echo "it never said: $1" >&2 && false; }
}

# ends_with STATUS
ends_with() {
    local status=0
    wait "$job" || status=$?
    ((status == $1)) || { cat said now >&2 && echo "it ended with $status, not $1" >&2 && false; }
}

# stop [SIGNAL]
stop() {
    kill "-${1:-USR1}" "$job"
    ends_with 75
}

# crash: only the supervisor is killed.
crash() {
    kill -KILL "$job"
    ends_with 137
}

# below PID: that process and its descendants.
below() {
    echo "$1"
    for child in $(pgrep -P "$1"); do below "$child"; done
}

has_right_files() {
    diff -r due work >&2 || { cat said now >&2 && false; }
}
