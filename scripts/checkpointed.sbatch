#!/usr/bin/env bash
# Usage: sbatch [--nodes N] --ntasks N --time LIMIT checkpointed.sbatch PROGRAM [ARGUMENT...]
#
# Runs an MPICH program under DMTCP and ckptrace. Shortly before the time limit it checkpoints the program and requeues
# itself, and the next job restarts from there. The images and the trace of all these jobs go to JOB_DIR (default:
# job-ID). Set that to an earlier job's folder to go on from its last checkpoint. A checkpoint stays in JOB_DIR/previous
# until a newer one has passed `ckptrace verify`; VERIFY=no turns that off.
# docs/reference/clusters.md has more.
#
#SBATCH --nodes=1
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
shopt -s nullglob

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
previous=$dir/previous
verify=${VERIFY:-yes}
nodes=${SLURM_JOB_NUM_NODES:-1}
if [[ $dir == *[[:space:]:]* ]]; then
    echo "DMTCP's restart script cannot take the space or colon in $dir; set JOB_DIR to another folder" >&2
    exit 2
fi
# Only for this folder: the program keeps the user's umask.
(umask 077 && mkdir -p "$dir")
rm -f "$dir/status"

is_verifying() { [[ ! ${verify,,} =~ ^(no|off|false|0)$ ]]; }
fingerprint() { stat -L -c '%n %i %s %y' "$restart_script" "$dir"/ckpt_*.dmtcp* 2>/dev/null || true; }

# copy_checkpoint FROM TO: DMTCP replaces an image by a rename, so a link keeps it. Saved files it overwrites.
copy_checkpoint() {
    { ln -f "$1"/ckpt_*.dmtcp "$2" 2>/dev/null || cp -p "$1"/ckpt_*.dmtcp "$2"; } &&
        cp -a "$1"/ckpt_*_files "$1"/dmtcp_restart_script* "$2"
}

# keep_if_sound [WRAPPER...]: returns the status of verify, which runs under WRAPPER.
keep_if_sound() {
    local before verdict
    # An earlier call may have been killed between its two renames.
    [[ -e $previous || ! -e $previous.old ]] || mv "$previous.old" "$previous"
    before=$(fingerprint)
    verdict=$("$@" ckptrace verify "$restart_script" 2>&1) || {
        local status=$?
        echo "$verdict"
        return "$status"
    }
    [[ $verdict != *"In doubt:"* ]] || echo "$verdict"
    rm -rf "$previous".{new,old}
    if mkdir "$previous.new" && copy_checkpoint "$dir" "$previous.new" && [[ $(fingerprint) == "$before" ]]; then
        [[ ! -e $previous ]] || mv "$previous" "$previous.old"
        mv "$previous.new" "$previous"
    fi
    rm -rf "$previous".{new,old}
}

# Tries each periodic checkpoint once, when it has stopped changing.
keep_each_checkpoint() {
    local tried seen last
    tried=$(fingerprint) last=$tried
    while sleep 2; do
        seen=$(fingerprint)
        if [[ $seen == "$last" && $seen != "$tried" && $seen != *.temp\ * && -e $restart_script ]]; then
            tried=$seen
            keep_if_sound nice || true
        fi
        last=$seen
    done
}

# Puts the previous checkpoint in place of one that is not sound.
fall_back() {
    local kept=("$previous"/ckpt_*.dmtcp) image is_other=false failed
    for image in "${kept[@]}"; do [[ $image -ef $dir/${image##*/} ]] || is_other=true; done
    $is_other || [[ -d $previous && ! -e $restart_script ]] || return
    failed=$(mktemp -d "$dir/failed-XXXXXX")
    find "$dir" -maxdepth 1 \( -name 'ckpt_*' -o -name 'dmtcp_restart_script*' \) -exec mv -t "$failed" {} +
    echo "moved that checkpoint to $failed, and put the previous one back"
    copy_checkpoint "$previous" "$dir"
}

if is_verifying && [[ -e $restart_script || -d $previous ]] && ! keep_if_sound && ! { fall_back && keep_if_sound; }; then
    echo "no sound checkpoint in $dir; mend it, or submit with VERIFY=no to try it all the same" >&2
    exit 1
fi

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
# Even a job of one node needs the cures for several, since the next may get another.
options=(-o "$trace" --several-nodes) launcher=(mpiexec -launcher fork)
if ((nodes > 1)); then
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
! is_verifying || keep_each_checkpoint &
keeper=$!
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
kill "$keeper" 2>/dev/null || true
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

if ! $is_unfinished; then
    ((status != 0)) || rm -rf "$previous"{,.new,.old}
    exit "$status"
fi
# The time limit is near, so a long check is left to the next job. To requeue after a failed one could repeat for ever.
verified=0
! is_verifying || keep_if_sound timeout 60 || verified=$?
if ((verified != 0 && verified != 124)); then
    fall_back || true
    echo "not requeued; to go on, submit the same command with JOB_DIR=$(printf %q "$dir")" >&2
    exit 1
fi
echo "checkpointed in $dir"
scontrol requeue "$own_id" || echo "to go on, submit the same command with JOB_DIR=$(printf %q "$dir")"
