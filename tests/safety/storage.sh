# shellcheck shell=bash
# Steps of the tests in which the trace's storage fails, beside those of scripts/job.sh.

# bare COMMAND...: under a bare preload.
bare() {
    (eval "$(ckptrace env -o disk/trace)" && exec "$@")
}

# wrapped COMMAND...: under `ckptrace run`.
wrapped() {
    ckptrace run -q -o disk/trace -- "$@"
}

# interrupt LAUNCH FIRST MISHAP SECOND: a traced shell runs FIRST, waits during MISHAP, and runs SECOND.
# Its stderr goes to "job.err".
interrupt() {
    mkfifo halfway onward
    echo "$2; echo >halfway; read <onward; $4; true" >job.sh
    "$1" sh -c 'exec bash job.sh 2>job.err' &
    read -r <halfway
    eval "$3"
    echo >onward
    wait $!
}

use_up_space() {
    ! cat /dev/zero >"${1:-disk}/filler" 2>/dev/null
}

use_up_inodes() {
    local count=0
    while true 2>/dev/null >"disk/filler$count"; do count=$((count + 1)); done
}

# At once, so that no process can add to it halfway.
delete_trace() {
    mv disk/trace disk/doomed
    rm -r disk/doomed
}

# report NAME: writes the report, as it is now, to NAME.json.
report() {
    ckptrace report disk/trace --format json >"$1.json"
}

# report_without_rings NAME: as on another node.
report_without_rings() {
    mount -t tmpfs tmpfs /dev/shm
    report "$1"
    umount /dev/shm
}

# list_rings: those that are left go to "rings".
list_rings() {
    find /dev/shm -name 'ckptrace-*' >rings
}
