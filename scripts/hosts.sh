#!/usr/bin/env bash
# Usage: isolate.sh SECONDS hosts.sh N COMMAND...
#
# Makes N test hosts, node1 to nodeN, and runs COMMAND on node1 as an ordinary user who can ssh to each of them.
# They are joined only to each other. Each has its own network, name, process ids and /dev/shm, and all share the
# other files. The user's home and keys are made for the occasion, and isolate.sh ends and removes everything.
# If root started it, `hosts.sh --as-other NODE LINE` within COMMAND runs a shell line there as a second user.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
site=/run/test-hosts
user=tester
port=2222
as_user=(unshare --map-user 1000 --map-group 1000)

start_sshd() {
    # It starts each session by its own full path.
    "$(command -v sshd)" -f $site/sshd_config -E "$site/sshd-$(hostname).log"
}

# Only real root can become a second user, and the ordinary one cannot, so each host has a shell that waits for lines.
start_other_user() {
    local pipe
    pipe=$site/$(hostname).other
    mkfifo -m 666 "$pipe".{in,out}
    # shellcheck disable=SC2016
    setpriv --reuid 1001 --regid 1001 --clear-groups \
        bash -c 'cd / && while read -r line <"$0.in"; do bash -c "$line" &>"$0.out"; done' "$pipe" </dev/null &>/dev/null &
}

# on_new_host NUMBER: the first process of that host. It never polls, so every host uses up the same process ids.
on_new_host() {
    hostname "node$1"
    mount -t tmpfs tmpfs /dev/shm
    ip link set lo up
    read -r <"$site/node$1.linked"
    ip address add "192.0.2.$1/24" dev eth0
    ip link set eth0 up
    sleep infinity &
    start_other_user
    "${as_user[@]}" bash "$0" --sshd true
    # Bash reaps the host's orphans while it waits.
    wait
}

add_host() {
    mkfifo "$site/node$1.linked"
    unshare --net --uts --ipc --pid --mount --mount-proc --fork bash "$0" --host "$1" </dev/null &>"$site/node$1.log" &
    while [[ /proc/$!/ns/net -ef /proc/self/ns/net ]]; do sleep 0.01; done
    ip link add "to-node$1" master eth0 up type veth peer name eth0 netns $!
    echo >"$site/node$1.linked"
}

# replace FILE: hides it behind the standard input, on the test hosts alone.
replace() {
    cat >"$site/${1##*/}"
    mount --bind "$site/${1##*/}" "$1"
}

describe_site() {
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir -p $site/home/.ssh
    ssh-keygen -q -t ed25519 -N '' -f $site/host_key
    ssh-keygen -q -t ed25519 -N '' -f $site/home/.ssh/id_ed25519
    cp $site/home/.ssh/{id_ed25519.pub,authorized_keys}
    echo "* $(<$site/host_key.pub)" >$site/home/.ssh/known_hosts
    printf '%s\n' "HostKey $site/host_key" "SetEnv \"PATH=$PATH\"" "Port $port" 'PidFile none' 'StrictModes no' \
        'AuthenticationMethods publickey' >$site/sshd_config
    printf '%s\n' 'BatchMode yes' "Port $port" | replace /etc/ssh/ssh_config
    replace /etc/passwd <<<"root:x:0:0::/:/bin/sh"$'\n'"$user:x:1000:1000::$site/home:/bin/sh"$'\n'"other:x:1001:1001::/:/bin/sh"
    replace /etc/group <<<"root:x:0:"$'\n'"$user:x:1000:"
    printf '%s: files\n' passwd group hosts services protocols | replace /etc/nsswitch.conf
    { echo 127.0.0.1 localhost && seq "$1" | sed 's/.*/192.0.2.& node&/'; } | replace /etc/hosts
}

case ${1-} in
--host) on_new_host "$2" ;;
--as-other) echo "$3" >"$site/$2.other.in" && cat "$site/$2.other.out" ;;
--sshd) start_sshd && exec "${@:2}" ;;
[1-9])
    if [[ $(hostname) != localhost || $(ip -brief link | wc -l) != 1 ]]; then
        echo "hosts.sh changes the network and the mounts, so it runs only under isolate.sh" >&2
        exit 2
    fi
    describe_site "$1"
    hostname node1
    ip link add eth0 up type bridge
    ip address add 192.0.2.1/24 dev eth0
    for number in $(seq 2 "$1"); do
        add_host "$number"
        until (: <>"/dev/tcp/node$number/$port") 2>/dev/null; do sleep 0.02; done
    done
    start_other_user
    HOME=$site/home USER=$user LOGNAME=$user exec "${as_user[@]}" bash "$0" --sshd "${@:2}"
    ;;
*)
    echo "usage: isolate.sh SECONDS hosts.sh N COMMAND..., with N from 1 to 9" >&2
    exit 2
    ;;
esac
