# shellcheck shell=bash
# Steps of a DMTCP job, for tests and benchmarks to source under isolate.sh.

# Open MPI refuses root, which everyone is inside a user namespace, and more ranks than cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
# Open MPI 4 passes over the loopback network unless it is named.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo

# await COMMAND...: repeats it until it succeeds.
await() {
    local deadline=$((SECONDS + 180))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for: $*" >&2
            return 1
        fi
        sleep 0.05
    done
}

# coordinator [OPTION...]: starts one for the current directory. DMTCP's temporary files stay there too.
coordinator() {
    # Unless a port is named, dmtcp_launch starts a coordinator of its own.
    export DMTCP_COORD_PORT=${DMTCP_COORD_PORT:-7779} DMTCP_TMPDIR=$PWD/dmtcp-tmp
    mkdir -p "$DMTCP_TMPDIR"
    dmtcp_coordinator --daemon --quiet "$@" >>coordinator.log 2>&1
    await peers 0
}

# peers N: exactly N processes are connected.
peers() {
    [[ $(dmtcp_command --status 2>/dev/null) == *"NUM_PEERS=$1"$'\n'* ]]
}

# running N: exactly N processes are connected, and none is in a checkpoint or a restart.
running() {
    local status
    status=$(dmtcp_command --status 2>/dev/null)
    [[ $status == *"NUM_PEERS=$1"$'\n'* && $status == *RUNNING=yes* ]]
}

# images_after FILE N: N images are newer than FILE, none is unfinished, and no gzip is at work.
images_after() {
    (($(find . -name 'ckpt_*.dmtcp' -newer "$1" | wc -l) >= $2)) &&
        [[ -z $(find . -name 'ckpt_*.dmtcp.temp') ]] && ! pgrep -x -r R,S,D gzip >/dev/null
}

# checkpoint N: checkpoints a job of N processes, and returns when its images are whole and it runs again.
checkpoint() {
    await running "$1"
    touch .before-checkpoint
    dmtcp_command --checkpoint >/dev/null
    await images_after .before-checkpoint "$1"
    await running "$1"
}

# kill_job: ends the job's processes through its coordinator.
kill_job() {
    dmtcp_command --kill >/dev/null
    await peers 0
}
