#!/usr/bin/env bats
# bats file_tags=guest:old
# A cgroup for each attempt, wherever highwater starts, and none left afterwards.
# shellcheck disable=SC2154,SC2016,SC2034,SC2030,SC2031

load helpers

@test "an attempt has a cgroup with the backstop, also for another user, and SIGKILL leaves none" {
	share_programs
	start run --user nobody --budget 300M --mem 100M --margin 10M -- hog mark pid ::: hang
	await test -s pid
	attempt=$(cgroup_of "$(<pid)")
	[[ $(cat "$attempt"/{memory.max,memory.swap.max,../memory.max} | xargs) == "$((120 * MIB)) 0 $((320 * MIB))" ]]

	kill -KILL "$runner"
	await no_cgroup_is_left
	all_gone pid
}

@test "in a container's cgroup, two runs share it with the shell and then put it back" {
	new_cgroup 600M
	(in_container '
		highwater exec -- sh -c "cat /proc/self/cgroup >first; hog await second" &
		hog await first
		highwater exec -- sh -c "cat /proc/self/cgroup >second"
		wait
		cat /proc/self/cgroup /sys/fs/cgroup/cgroup.subtree_control >after')
	[[ $(<first) == 0::/highwater.run.*/jobs/1.1 && $(<second) == 0::/highwater.run.*/jobs/1.1 ]]
	[[ $(<after) == 0::/ ]]
	no_cgroup_is_left
}

@test "the budget comes from a grandparent's limit, and the first line says so" {
	new_cgroup 400M
	mkdir -p "$GROUP/parent/own"
	(inside "$GROUP/parent/own" highwater run --summary summary -- true ::: a 2>log)
	logged "^budget 2[0-9]+ MiB .* available under the 400 MiB limit of $GROUP, less 40 MiB reserve"
}

@test "where /proc hides other processes, it says so and still guards its jobs" {
	share_programs
	run --separate-stderr unshare --mount sh -c 'mount -t proc -o hidepid=2 proc /proc && exec "$@"' - \
		"${UNPRIVILEGED[@]}" highwater exec --mem 64M -- hog touch 200 hang
	[[ $status == 137 && $stderr == *"/proc hides other users' processes"*"past its cap"* ]]
}

@test "under systemd it gets a delegated scope with its service's limits" {
	new_cgroup
	mkdir units
	unit() { printf '[Unit]\nDefaultDependencies=no\n%b\n' "$2" >"units/$1"; }
	unit dbus.socket '[Socket]\nListenStream=/run/dbus/system_bus_socket'
	unit dbus.service 'Requires=dbus.socket\n[Service]\nType=notify\nExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile --systemd-activation'
	unit batch.service "Requires=dbus.service\nAfter=dbus.service\n[Service]\nMemoryMax=300M\nWorkingDirectory=$WORK\nStandardError=file:$WORK/log\nExecStart=$ROOT/build/highwater run -- $ROOT/build/workloads/hog mark pid await ::: finish"

	(in_container 'mount -t tmpfs none /run
		SYSTEMD_UNIT_PATH=$PWD/units container=test exec /lib/systemd/systemd --unit=batch.service') >boot 2>&1 3>&- &
	helper=$!
	await test -s pid

	scope=$(echo "$GROUP"/system.slice/highwater-*.scope)
	[[ -n $(cat "$scope"/highwater.run.*/jobs/1.1/cgroup.procs) && $(<"$scope/memory.max") == $((300 * MIB)) ]]
	logged 'under the 300 MiB limit'
	touch finish
	await no_cgroup_is_left
}

# bats test_tags=slow
@test "with --cgroups off, or a lock on its cgroup that another user keeps, it uses the process tree" {
	new_cgroup
	(inside "$GROUP" highwater exec --cgroups off -- cat /proc/self/cgroup >stayed)
	[[ $(<stayed) == "0::/${GROUP##*/}" ]]

	setpriv --reuid nobody --regid nogroup --clear-groups flock -F "$GROUP" sh -c 'touch locked; exec sleep 1000' 3>&- &
	helper=$!
	await test -e locked
	(inside "$GROUP" highwater exec -- cat /proc/self/cgroup >blocked 2>log)
	cmp stayed blocked
	logged 'another process keeps the lock on this cgroup'
	no_cgroup_is_left
}

# bats test_tags=slow
@test "--cgroups on fails where no cgroup can be created, and --cgroups off refuses a swap limit" {
	share_programs
	run --separate-stderr "${UNPRIVILEGED[@]}" highwater exec --cgroups on -- true
	refused 125 '--cgroups on: cannot create cgroups: Permission denied'
	run --separate-stderr highwater exec --cgroups off --hugetlb 2M -- true
	refused 125 'cannot be enforced here'
}
