#!/usr/bin/env bash
# Runs a command beside a single-node Slurm of its own, kept in FOLDER.
#
#     slurm_sandbox.sh FOLDER COMMAND...
#
# It has private network, host name and process namespaces: the daemons can reach only loopback, and
# all of them end with the command. Needs root.
set -euo pipefail

if (($$ != 1)); then
    exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
folder=$1
shift
export PATH=$PATH:/usr/sbin SLURM_CONF=$folder/slurm.conf

hostname localhost
ip link set lo up
# Slurm resolves no address at all on a host that has only 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

mkdir -p "$folder/state" "$folder/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$folder/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=test Nodes=localhost Default=YES State=UP
CONF

wait_for() {
    for _ in {1..300}; do
        "$@" && return
        sleep 0.2
    done
    echo "gave up waiting for: $*" >&2
    tail "$folder"/*.log >&2
    return 1
}
node_is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.sock" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &>"$folder/munge.log" &
wait_for test -S "$folder/munge.sock"
slurmctld -D -c &>"$folder/slurmctld.log" &
slurmd -D -N localhost &>"$folder/slurmd.log" &
wait_for node_is_idle

"$@"
