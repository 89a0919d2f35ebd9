# The functions that one-node.sh and two-nodes.sh share. Sourcing this restarts the script in private namespaces.
set -euo pipefail
export PATH="$PATH:/usr/sbin"

if [ $# -eq 0 ]; then
    echo "usage: $0 COMMAND [ARGUMENT ...]" >&2
    exit 2
fi
if [ $$ -ne 1 ]; then
    # Restart as the init process of new namespaces: when that exits, the kernel kills every daemon and job.
    exec unshare --net --mount --uts --ipc --pid --mount-proc --fork --kill-child bash "$0" "$@"
fi

# The configuration is found through SLURM_CONF alone, as on sites that install SLURM as a module.
mount -t tmpfs -o mode=755 slurm /etc/slurm
state=/etc/slurm/cluster
export SLURM_CONF=$state/slurm.conf
mkdir -p "$state/controller"

# The nodes attach to this bridge, which has no route out of the namespace.
hostname login
ip link set lo up
ip link add cluster up type bridge
ip address add 192.0.2.100/24 dev cluster
printf '%s\n' '127.0.0.1 localhost' '192.0.2.100 login' '192.0.2.1 node1' '192.0.2.2 node2' > "$state/hosts"
mount --bind "$state/hosts" /etc/hosts

mungekey --create --keyfile "$state/munge.key"
munged --key-file "$state/munge.key" --socket "$state/munge.socket" --pid-file "$state/munge.pid" \
    --log-file "$state/munge.log" --seed-file "$state/munge.seed"

cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket,cred_expire=15  # also the delay of a requeued job
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/%n
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/%n.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=5
CONF

wait_until() {
    for _ in $(seq 600); do
        if "$@" &> /dev/null; then return; fi
        sleep 0.2
    done
    echo "SLURM did not start: \`$*\` still fails after 120 s." >&2
    tail -n 20 "$state"/*.log >&2
    exit 1
}

has_accounting() { type slurmdbd mariadbd mariadb-install-db mariadb &> /dev/null; }

start_accounting() {
    local database=(--no-defaults --user=root --datadir="$state/database" --innodb-log-file-size=8M --innodb-use-native-aio=0)
    # Concurrent servers would delete each other's temporary tables in /tmp.
    TMPDIR=$state mariadb-install-db "${database[@]}" --skip-test-db &> "$state/database.log"
    mariadbd "${database[@]}" --tmpdir="$state" --socket="$state/database.socket" --bind-address=127.0.0.1 \
        --skip-grant-tables &>> "$state/database.log" &
    wait_until mariadb --no-defaults --socket="$state/database.socket" --execute "select 1"
    install -m 600 /dev/stdin "$state/slurmdbd.conf" <<CONF
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
DbdHost=login
SlurmUser=root
PidFile=$state/slurmdbd.pid
LogFile=$state/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
CONF
    cat >> "$SLURM_CONF" <<CONF
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
AccountingStoragePass=$state/munge.socket
CONF
    slurmdbd
    wait_until sacctmgr list cluster
    sacctmgr --immediate --quiet add cluster test > /dev/null
}

# Node $1 has its own host name, address and processes. Killing the process in nodeN.init powers it off.
start_node() {
    ip netns add "node$1"
    ip link add "node$1" up master cluster type veth peer name eth0 netns "node$1"
    ip -netns "node$1" -batch - <<< "link set lo up
        link set eth0 up
        address add 192.0.2.$1/24 dev eth0"
    mkdir "$state/node$1"
    nsenter --net="/run/netns/node$1" unshare --uts --pid --mount-proc --fork --kill-child \
        bash -c 'hostname "$0"; slurmd -D & wait' "node$1" &> /dev/null < /dev/null &
    echo $! > "$state/node$1.init"
    disown
}

are_nodes_idle() { [ "$(sinfo --noheader --format=%t | sort -u)" = idle ]; }

# Start the controller and $1 nodes.
start_cluster() {
    mkdir -p /run/netns
    mount -t tmpfs netns /run/netns
    slurmctld
    for node in $(seq "$1"); do start_node "$node"; done
    wait_until are_nodes_idle
}
