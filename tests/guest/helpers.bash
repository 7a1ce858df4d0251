# shellcheck shell=bash
# These tests change cgroups, swap and sysctls, and exhaust memory. They run only in the guest.

[[ -n ${IN_GUEST:-} ]] || { echo "run these through tools/test/run 6.1 or tools/test/run 6.12" && exit 1; }

load ../e2e/helpers

CGROUP=/sys/fs/cgroup

# new_cgroup [MEMORY-MAX]: sets GROUP to a new cgroup, with the memory controller available
new_cgroup() {
	echo +memory >$CGROUP/cgroup.subtree_control
	GROUP=$CGROUP/${WORK##*.}
	mkdir "$GROUP"
	echo "${1:-max}" >"$GROUP/memory.max"
}

# inside CGROUP COMMAND...
inside() {
	echo "$BASHPID" >"$1/cgroup.procs"
	exec "${@:2}"
}

# in_container SHELL-TEXT: as pid 1 of new namespaces, with $GROUP as its root cgroup
in_container() {
	# shellcheck disable=SC2016
	exec unshare --mount --pid --fork --kill-child --mount-proc sh -c 'echo 0 >"$1/cgroup.procs"
		exec unshare --cgroup sh -c "umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup; $2"' - "$GROUP" "$1"
}

no_cgroup_is_left() {
	[[ -z $(find $CGROUP -name 'highwater*') ]]
}

oom_kills() {
	awk '/^oom_kill / { print $2 }' /proc/vmstat
}

# The attempt's cgroup, of a job's process.
cgroup_of() {
	echo "$CGROUP$(cut -d : -f 3 "/proc/$1/cgroup")"
}

# A process outside highwater, which teardown ends.
# shellcheck disable=SC2034
bystander() {
	hog "$@" mark bystander hang 3>&- &
	helper=$!
	await test -s bystander
}
