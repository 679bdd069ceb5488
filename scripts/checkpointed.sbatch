#!/usr/bin/env bash
# Usage: sbatch [--nodes N] --ntasks N --time LIMIT checkpointed.sbatch PROGRAM [ARGUMENT...]
#
# Runs an MPICH program to its end with `ckptrace job`, which checkpoints it and requeues it at each time limit.
# JOB_DIR names its folder (default: job-ID); give an earlier job's to go on from there. docs/job.md has more.
#
#SBATCH --nodes=1
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu
: "${1:?usage: sbatch [--nodes N] --ntasks N --time LIMIT checkpointed.sbatch PROGRAM [ARGUMENT...]}"

task=${SLURM_ARRAY_TASK_ID-}
dir=${JOB_DIR:+$JOB_DIR${task:+/task-$task}}
options=(--dir "${dir:-job-${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${task:+_$task}}")
case ${VERIFY-} in [Nn][Oo] | [Oo][Ff][Ff] | [Ff][Aa][Ll][Ss][Ee] | 0) options+=(--no-verify) ;; esac
exec ckptrace job "${options[@]}" -- mpiexec -n "${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}" "$@"
