# shellcheck shell=bash disable=SC2154 # CGROUP is from the guest's helpers
# A cluster of one node, from the packages that are unpacked in SLURM_ROOT.

CLUSTER=/tmp/cluster

configure_cluster() {
	cat >"$SLURM_CONF" <<-END
		ClusterName=test
		SlurmctldHost=node($1)
		SlurmUser=root
		AuthInfo=cred_expire=30
		PluginDir=$SLURM_ROOT/usr/lib/x86_64-linux-gnu/slurm-wlm
		PlugStackConfig=/dev/null
		MailProg=/bin/true
		StateSaveLocation=$CLUSTER/state
		SlurmdSpoolDir=$CLUSTER/spool
		ProctrackType=proctrack/cgroup
		TaskPlugin=task/cgroup
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU_Memory
		SchedulerParameters=sched_interval=2
		MessageTimeout=60
		SlurmdParameters=config_overrides
		NodeName=node NodeAddr=$1 CPUs=4 RealMemory=4000
		PartitionName=all Nodes=node Default=YES
	END
	printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes ConstrainRAMSpace=yes >"$CLUSTER/cgroup.conf"
}

node_is_idle() {
	[[ $(sinfo --noheader --format %t) == idle ]]
}

# start_service NAME COMMAND...: a command that puts itself in the background
start_service() {
	mkdir "$CGROUP/system.slice/$1.service"
	(inside "$CGROUP/system.slice/$1.service" "${@:2}")
}

start_cluster() {
	# Slurm resolves addresses with AI_ADDRCONFIG, for which 127.0.0.1 alone is no network.
	local name address=127.0.0.2 libraries=$SLURM_ROOT/usr/lib/x86_64-linux-gnu daemons=$SLURM_ROOT/usr/sbin

	export SLURM_CONF=$CLUSTER/slurm.conf LD_LIBRARY_PATH=$libraries:$libraries/slurm-wlm
	mkdir -p "$CLUSTER"/{state,spool} /run/munge "$CGROUP/system.slice"
	# Slurm 22.05 overlooks the last controller in the list, so one must follow memory.
	echo +cpu +cpuset +memory +pids | tee "$CGROUP"/{.,system.slice}/cgroup.subtree_control >/dev/null
	hostname node
	busybox ip address add "$address/8" dev lo
	busybox ip link set lo up
	configure_cluster "$address"

	"$daemons/mungekey" --create --keyfile "$CLUSTER/key"
	start_service munge "$daemons/munged" --force --key-file "$CLUSTER/key" --log-file "$CLUSTER/munged.log" --seed-file "$CLUSTER/seed"

	# Each decides what to do by its own name, which Debian's alternatives would give it.
	for name in slurmctld slurmd slurmstepd; do
		ln -s "$daemons/$name-wlm" "$CLUSTER/$name"
	done
	start_service slurmctld "$CLUSTER/slurmctld" -L "$CLUSTER/slurmctld.log"
	start_service slurmd "$CLUSTER/slurmd" -d "$CLUSTER/slurmstepd" -L "$CLUSTER/slurmd.log"
	PATH=$SLURM_ROOT/usr/bin:$PATH await node_is_idle || { tail -n 20 "$CLUSTER"/*.log && false; }
}

# bats waits for whatever has inherited its output.
stop_cluster() {
	for group in "$CGROUP"/system.slice/*/; do
		echo 1 >"$group/cgroup.kill"
	done
}
