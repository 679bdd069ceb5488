#!/usr/bin/env bash
# Usage: sbatch [--nodes N] --ntasks N --time LIMIT checkpointed.sbatch PROGRAM [ARGUMENT...]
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
    echo "usage: sbatch [--nodes N] --ntasks N --time LIMIT checkpointed.sbatch PROGRAM [ARGUMENT...]" >&2
    exit 2
fi
time_is_short=false
trap 'time_is_short=true' USR1

# One task of an array has the array's own id, which stands for them all.
own_id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
dir=${JOB_DIR:+$JOB_DIR${SLURM_ARRAY_TASK_ID:+/task-$SLURM_ARRAY_TASK_ID}}
dir=$(realpath -m -- "${dir:-job-$own_id}")
trace=$dir/trace
restart_script=$dir/dmtcp_restart_script.sh
nodes=${SLURM_JOB_NUM_NODES:-1}
if [[ $dir == *[[:space:]:]* ]]; then
    echo "DMTCP's restart script cannot take the space or colon in $dir; set JOB_DIR to another folder" >&2
    exit 2
fi
mkdir -p "$dir"
rm -f "$dir/status"

# Slurm 23.11 and later put an option of srun in these, which ssh refuses.
unset HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS
export DMTCP_CHECKPOINT_DIR=$dir DMTCP_COORD_HOST=$HOSTNAME
# At each checkpoint it deletes the dmtcp_restart_script.sh of the folder that it runs in.
(cd "$dir" && dmtcp_coordinator --daemon --quiet --coord-port 0 --port-file "$dir/port")
DMTCP_COORD_PORT=$(<"$dir/port")
export DMTCP_COORD_PORT
end_coordinator() { timeout 10 dmtcp_command --quit &>/dev/null || true; }
trap end_coordinator EXIT

# Left to itself, mpiexec would start its proxies with srun, outside DMTCP.
options=(-o "$trace") launcher=(mpiexec -launcher fork)
if ((nodes > 1)); then
    options+=(--several-nodes)
    # The restart script of several nodes drops the status, so a shell that is restored with the job notes it.
    # shellcheck disable=SC2016
    launcher=(sh -c '"$@"; echo $? >"$0"' "$dir/status" mpiexec -launcher ssh)
fi

if [[ -e $restart_script ]]; then
    echo "restarting from the checkpoint in $dir"
    # The script has the other nodes by name and then mpiexec's. In this order, the same nodes get the same processes.
    scontrol show hostnames | tail -n +2 | LC_ALL=C sort >"$dir/hosts"
    scontrol show hostnames | sed -n 1p >>"$dir/hosts"
    command=("$restart_script" --hostfile "$dir/hosts")
else
    command=(dmtcp_launch --join-coordinator "${launcher[@]}" -n "${SLURM_NTASKS:-$nodes}" "$@")
    ckptrace doctor "${options[@]}" -- "${command[@]}" || true
fi

ckptrace run "${options[@]}" -- "${command[@]}" &
job=$!
is_running() { kill -0 "$job" 2>/dev/null; }

# while_running_await COMMAND...: repeats it until it succeeds or the program has ended.
while_running_await() {
    while is_running && ! "$@"; do sleep 0.5; done
}
is_time_short() { $time_is_short; }
# DMTCP refuses while the job starts, restarts or is in a periodic checkpoint. Lustre keeps whole seconds, so the old
# script is dated back, and a new one is sure to be newer.
ask_for_checkpoint() {
    touch --date '1 minute ago' "$dir/.asked" && touch --no-create --reference "$dir/.asked" "$restart_script" &&
        dmtcp_command --checkpoint &>/dev/null
}
# The coordinator writes the script once every image has its final name.
has_checkpoint() { [[ $restart_script -nt $dir/.asked && $(dmtcp_command --status) == *RUNNING=yes* ]]; }
is_overdue() { ((SECONDS >= deadline)); }

while_running_await is_time_short
trap '' USR1
while_running_await ask_for_checkpoint
while_running_await has_checkpoint
# Not --kcheckpoint, which can end the job before the script is written.
is_unfinished=false
if is_running; then
    is_unfinished=true
    deadline=$((SECONDS + 30))
    timeout 10 dmtcp_command --kill >/dev/null || true
    while_running_await is_overdue
    # What lived on would write over the next job's files. Slurm ends any process that ignores this too.
    end_coordinator
    ! is_running || kill -KILL "$job" 2>/dev/null || true
fi
status=0
wait "$job" || status=$?
if ((nodes > 1 && status == 0)); then
    status=$(cat "$dir/status" 2>/dev/null || echo 1)
fi

# Slurm may wipe each node's shared memory when the job ends.
srun --nodes="$nodes" --ntasks="$nodes" --ntasks-per-node=1 ckptrace collect "$trace" || true

$is_unfinished || exit "$status"
echo "checkpointed in $dir"
scontrol requeue "$own_id" || echo "to go on, submit the same command with JOB_DIR=$(printf %q "$dir")"
