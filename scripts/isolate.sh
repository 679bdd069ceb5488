#!/usr/bin/env bash
# Usage: isolate.sh SECONDS COMMAND...
#
# Runs COMMAND with only a loopback network, its own processes and its own /dev/shm, and ends all of it when COMMAND
# ends or the time is up. DMTCP's coordinator listens on every interface, and a restored job can ignore SIGTERM.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

if [[ ${1-} == --inside ]]; then
    shift
    ip link set lo up
    # Without a second address, glibc takes the network for unconfigured and MPICH cannot resolve its own host.
    ip address add 127.0.0.2/8 dev lo
    hostname localhost
    mount -t tmpfs tmpfs /dev/shm
    # DMTCP elects an owner for each open file. If two jobs inherit one, a checkpoint can get none, and never restart.
    for descriptor in "/proc/$$/fd"/*; do
        descriptor=${descriptor##*/}
        ((descriptor <= 2 || descriptor == 255)) || exec {descriptor}>&-
    done
    # Not exec: process 1 must reap orphans, and takes no signals.
    "$@" || exit
    exit
fi

seconds=${1:?usage: isolate.sh SECONDS COMMAND...}
shift
as_root=()
((EUID == 0)) || as_root=(--map-root-user)
exec timeout --foreground -s KILL "$seconds" \
    unshare "${as_root[@]}" --net --uts --ipc --pid --mount --mount-proc --fork --kill-child bash "$0" --inside "$@"
