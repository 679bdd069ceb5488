# shellcheck shell=bash
# A Slurm that an ordinary user runs, on the test hosts of scripts/hosts.sh.

# start_slurm NODES
start_slurm() {
    local home=$HOME/slurm number
    mkdir "$home"
    export SLURM_CONF=$home/slurm.conf
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=node1
SlurmUser=$USER
SlurmdUser=$USER
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool-%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd-%n.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd-%n.log
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node[1-$1] CPUs=4
SlurmdTimeout=20
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=test Nodes=ALL PriorityTier=2 Default=YES State=UP
PartitionName=graceful Nodes=ALL PriorityTier=1 GraceTime=120 State=UP
PartitionName=abrupt Nodes=ALL PriorityTier=1 State=UP
END
    slurmctld
    for number in $(seq "$1"); do
        ssh -n "node$number" slurmd -f "$SLURM_CONF"
    done
    await is_idle
}

is_idle() {
    [[ $(sinfo --partition test --noheader --format %T) == idle ]]
}

# has_ended ID
has_ended() {
    [[ -z $(squeue --noheader --jobs "$1") ]]
}

# said ID WORDS TIMES
said() {
    (($(grep -cs "$2" "slurm-$1.out" || true) + 0 >= $3))
}

# restarted ID [TIMES]: waits for that.
restarted() {
    await said "$1" 'restarted in' "${2:-1}" || { cat "slurm-$1.out" >&2 && false; }
}

# finish_job ID: lets the stepper end, and leaves Slurm's record of the job in job.txt.
finish_job() {
    touch stop
    await has_ended "$1"
    test -e verified
    scontrol show job "$1" >job.txt
}

# lose NODE SIGNAL: every process there gets it, and the node's rings go.
lose() {
    # shellcheck disable=SC2029
    ssh -n "$1" "rm -f /dev/shm/ckptrace-*; kill -$2 -1" </dev/null &>/dev/null &
}
