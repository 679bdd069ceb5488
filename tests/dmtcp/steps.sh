# shellcheck shell=bash
# Steps that the DMTCP tests share, beside those of scripts/job.sh.

# At its fifth collective MPICH opens a file in /dev/shm for a moment. A checkpoint that catches it cannot restart.
export MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD=1000000000

# in_background COMMAND...: its pid is left in $job.
in_background() {
    "$@" &
    job=$!
}

# traced COMMAND...: starts it in the background, under `ckptrace run`.
traced() {
    in_background ckptrace run -o trace -- "$@"
}

# step N: returns when the stepper has made that step. Step 0 is its start.
step() {
    touch "step-$1"
    await test -e "done-$1"
}

# crash: kills the job, as a failure would.
crash() {
    kill_job
    wait "$job" || true
}

# finish: lets the stepper end, and fails unless it found its memory intact.
finish() {
    touch stop
    await test -e verified
    wait "$job"
    await peers 0
    rm stop verified
}

# measure NAME [FOLDER]: writes each image's path, size and uncompressed size to NAME.sizes.
measure() {
    for image in "$PWD${2:+/$2}"/ckpt_*.dmtcp; do
        echo "$image $(stat -c %s "$image") $(zcat -f "$image" | wc -c)"
    done >"$1.sizes"
}

# report NAME: writes the report, as it is now, to NAME.json.
report() {
    ckptrace report trace --format json >"$1.json"
}

# rings: lists those in the job's shared memory.
rings() {
    find /dev/shm -name 'ckptrace-*'
}

no_rings() {
    [[ -z $(rings) ]]
}

# slow_gzip: puts a gzip on PATH that, once it has passed on 1 MiB, creates "held" and waits for "release".
slow_gzip() {
    mkdir slow
    cat >slow/gzip <<END
#!/bin/sh
$(command -v gzip) "\$@" | {
    dd bs=64k count=16 iflag=fullblock status=none
    touch held
    until [ -e release ]; do sleep 0.02; done
    exec cat
}
END
    chmod +x slow/gzip
    PATH=$PWD/slow:$PATH
}

# all_of FIELD: that field of /proc/PID/status, for each process of the job, which has its own pids.
all_of() {
    { cat /proc/[0-9]*/status 2>/dev/null || true; } | awk -v field="$1:" '$1 == field { print $2 }' | sort -u
}
