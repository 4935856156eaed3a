#!/usr/bin/env bash
# Run a command beside a throwaway one-node Slurm cluster on loopback, then stop the cluster.
# Needs root and Debian's slurmctld, slurmd, slurm-client and munge. It leaves /etc/slurm and /etc/munge alone.
set -euo pipefail
[ $# -gt 0 ] || { echo "Usage: $0 COMMAND [ARGUMENT ...]" >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "slurmd must run as root." >&2; exit 2; }

# Slurm listens at the address of the host's name, so the cluster gets a name of its own: localhost.
if [ "$(hostname)" != localhost ]; then
    exec unshare --uts bash -c 'hostname localhost && exec "$@"' - "$0" "$@"
fi

state=$(mktemp -d)
daemons=()
stop() {
    if [ ${#daemons[@]} = 3 ]; then
        timeout 5 scancel --me --full --signal=KILL 2>/dev/null || true
    fi
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$state"
}
trap stop EXIT

read -r controller_port node_port < <(python3 -c '
import socket
print(*(each.getsockname()[1] for each in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]))')

export SLURM_CONF=$state/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
# A requeued job waits until its old credential has expired.
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(env -u OMP_NUM_THREADS nproc) RealMemory=16000
PartitionName=main Nodes=localhost Default=YES State=UP
CONF
mkdir "$state/controller" "$state/node"

await() {
    for _ in $(seq 150); do
        if eval "$1"; then return; fi
        sleep 0.2
    done
    tail "$state"/*.log >&2
    echo "The cluster did not start." >&2
    exit 1
}
mungekey --create --keyfile="$state/munge.key"
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munged.pid" --seed-file="$state/munge.seed" &>"$state/munged.log" &
daemons+=($!)
await '[ -S "$state/munge.socket" ]'
slurmctld -D &>"$state/slurmctld.log" &
daemons+=($!)
slurmd -D &>"$state/slurmd.log" &
daemons+=($!)
await '[ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]'

"$@"
