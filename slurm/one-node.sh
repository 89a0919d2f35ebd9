#!/usr/bin/env bash
# Run a command on the login node of a real one-node SLURM, which lasts as long as the command:
#
#     slurm/one-node.sh snakemake --profile slurm
#
# Needs root and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. The cluster has its own network,
# mounts and processes, so it touches no other SLURM, several can run at once, and its jobs have no network.
# Its one partition is `main`. With slurmdbd, mariadb-server-core and mariadb-client-core it keeps accounting,
# unless ACCOUNTING is 0. NODE_CPUS sets how many cores the node claims to have.
source "$(dirname "$0")/test-cluster.sh"

cat >> "$SLURM_CONF" <<CONF
SelectTypeParameters=CR_CPU
NodeName=node1 CPUs=${NODE_CPUS:-$(getconf _NPROCESSORS_ONLN)} RealMemory=$(awk '/MemTotal/ {print int($2 / 1024)}' /proc/meminfo)
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE
CONF
if [ "${ACCOUNTING:-1}" != 0 ] && has_accounting; then start_accounting; fi
start_cluster 1
"$@"
exit  # Otherwise bash would exec the command, which as the init process would ignore signals.
