#!/usr/bin/env bash
# Usage: sbatch --ntasks N --time LIMIT checkpointed.sbatch PROGRAM [ARGUMENT...]
#
# Runs an MPICH program under DMTCP and ckptrace. Shortly before the time limit it checkpoints the program and requeues
# itself, and the next job restarts from there. The images and the trace of all these jobs go to JOB_DIR (default:
# job-ID). Set that to an earlier job's folder to go on from its last checkpoint. docs/clusters.md has more.
#
#SBATCH --nodes=1
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if (($# == 0)) || [[ -z ${SLURM_JOB_ID-} ]]; then
    echo "usage: sbatch --ntasks N --time LIMIT checkpointed.sbatch PROGRAM [ARGUMENT...]" >&2
    exit 2
fi
time_is_short=false
trap 'time_is_short=true' USR1

dir=$(realpath -m -- "${JOB_DIR:-job-$SLURM_JOB_ID}")
trace=$dir/trace
restart_script=$dir/dmtcp_restart_script.sh
nodes=$SLURM_JOB_NUM_NODES
if [[ $dir == *[[:space:]:]* ]]; then
    echo "DMTCP's restart script cannot take the space or colon in $dir; set JOB_DIR to another folder" >&2
    exit 2
fi
mkdir -p "$dir"

export DMTCP_CHECKPOINT_DIR=$dir DMTCP_COORD_HOST=$HOSTNAME
dmtcp_coordinator --daemon --quiet --coord-port 0 --port-file "$dir/port"
DMTCP_COORD_PORT=$(<"$dir/port")
export DMTCP_COORD_PORT
trap 'dmtcp_command --quit &>/dev/null || true' EXIT

if [[ -e $restart_script ]]; then
    echo "restarting from the checkpoint in $dir"
    scontrol show hostnames >"$dir/hosts"
    command=("$restart_script" --hostfile "$dir/hosts")
else
    # Left to itself, mpiexec would start its proxies with srun, outside DMTCP.
    launcher=$( ((nodes == 1)) && echo fork || echo ssh)
    command=(dmtcp_launch --join-coordinator mpiexec -launcher "$launcher" -n "${SLURM_NTASKS:-$nodes}" "$@")
    ckptrace doctor -o "$trace" -- "${command[@]}" || true
fi

ckptrace run -o "$trace" -- "${command[@]}" &
job=$!
is_running() { kill -0 "$job" 2>/dev/null; }

# while_running_await COMMAND...: repeats it until it succeeds or the program has ended.
while_running_await() {
    while is_running && ! "$@"; do sleep 0.5; done
}
is_time_short() { $time_is_short; }
# DMTCP refuses while the job starts, restarts or is in a periodic checkpoint.
ask_for_checkpoint() { touch "$dir/.asked" && dmtcp_command --checkpoint &>/dev/null; }
# The coordinator writes the script once every image has its final name.
has_checkpoint() { [[ $restart_script -nt $dir/.asked && $(dmtcp_command --status) == *RUNNING=yes* ]]; }

while_running_await is_time_short
trap '' USR1
while_running_await ask_for_checkpoint
while_running_await has_checkpoint
# Not --kcheckpoint, which can end the job before the script is written.
is_unfinished=false
if is_running; then
    is_unfinished=true
    dmtcp_command --kill >/dev/null
fi
status=0
wait "$job" || status=$?

# Slurm may wipe each node's shared memory when the job ends.
srun --nodes="$nodes" --ntasks="$nodes" --ntasks-per-node=1 ckptrace collect "$trace" || true

$is_unfinished || exit "$status"
echo "checkpointed in $dir"
scontrol requeue "$SLURM_JOB_ID" || echo "to go on, submit the same command with JOB_DIR=${dir@Q}"
