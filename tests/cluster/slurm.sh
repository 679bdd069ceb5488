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
PartitionName=test Nodes=ALL Default=YES State=UP
END
    slurmctld
    for number in $(seq "$1"); do
        ssh -n "node$number" slurmd -f "$SLURM_CONF"
    done
    await is_idle
}

is_idle() {
    [[ $(sinfo --noheader --format %T) == idle ]]
}

# has_ended ID
has_ended() {
    [[ -z $(squeue --noheader --jobs "$1") ]]
}
