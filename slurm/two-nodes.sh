#!/usr/bin/env bash
# Like one-node.sh, but with the limits of a production cluster. It also needs slurmdbd, mariadb-server-core and
# mariadb-client-core.
#
# Nodes       node1 and node2, each with NODE_CPUS cores (2) and 8,000 MB. A job that exceeds its memory is killed.
#             `kill -KILL $(< /etc/slurm/cluster/node2.init)` powers a node off.
# Partitions  `main` (the default, up to 60 minutes) and `requeue` (the same). A job in `urgent` pre-empts their
#             jobs, which are cancelled in `main` and requeued in `requeue`.
# QOS         `normal` (the default) accepts MAX_SUBMIT_JOBS jobs (3) of a user. `short` allows 10 minutes, and
#             `unlimited` has no limit.
source "$(dirname "$0")/test-cluster.sh"

if ! has_accounting; then
    echo "$0 needs slurmdbd, mariadb-server-core and mariadb-client-core." >&2
    exit 1
fi
cat >> "$SLURM_CONF" <<CONF
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
AccountingStorageEnforce=associations,limits,qos
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SlurmdTimeout=15
NodeName=node[1-2] CPUs=${NODE_CPUS:-2} RealMemory=8000
PartitionName=main Nodes=ALL Default=YES MaxTime=60 PriorityTier=1
PartitionName=requeue Nodes=ALL MaxTime=60 PriorityTier=1 PreemptMode=REQUEUE
PartitionName=urgent Nodes=ALL MaxTime=60 PriorityTier=2 PreemptMode=OFF
CONF
start_accounting
sacctmgr --immediate --quiet > /dev/null <<COMMANDS
modify qos normal set MaxSubmitJobsPerUser=${MAX_SUBMIT_JOBS:-3}
add qos short MaxWall=10
add qos unlimited
modify user root set qos=normal,short,unlimited defaultqos=normal
exit
COMMANDS
start_cluster 2
"$@"
exit  # Otherwise bash would exec the command, which as the init process would ignore signals.
