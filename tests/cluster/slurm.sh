# shellcheck shell=bash
# A Slurm of one node that an ordinary user runs, for a test host of scripts/hosts.sh.

start_slurm() {
    local home=$HOME/slurm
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
MailProg=/bin/true
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node1 CPUs=4
PartitionName=test Nodes=node1 Default=YES State=UP
END
    slurmctld
    slurmd
    await is_idle
}

is_idle() {
    [[ $(sinfo --noheader --format %T) == idle ]]
}

# has_ended ID
has_ended() {
    [[ -z $(squeue --noheader --jobs "$1") ]]
}
