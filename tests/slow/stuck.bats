#!/usr/bin/env bats
# The faults that need a kernel of their own: tools/test/stress starts the guest.
# shellcheck disable=SC2154

load ../guest/helpers

# A writer to a frozen file system waits where no signal reaches it. The test's own files are on that
# too, so this works in tmpfs, and thaws it whatever happens.
outlast_a_freeze() (
	cd "$SHM" || exit
	exec >said 2>&1
	trap 'fsfreeze --unfreeze /tmp; cat said >"$WORK/log" log' EXIT
	start run -j 2 --timeout 30s --grace 100ms ::: "hog mark pid await go mark $WORK/file" 'echo whole'
	await test -s pid -a -s out
	fsfreeze --freeze /tmp
	touch go
	await grep -q 'survived SIGKILL' log
	[[ $(state_of "$(<pid)") == D ]] && awake "$runner" || exit

	fsfreeze --unfreeze /tmp
	trap - EXIT
	finish
	[[ $status == 1 && $(<out) == whole && $(grep -c 'survived SIGKILL' log) == 1 ]]
)

@test "a process that is stuck in the kernel is named once, and its attempt ends when it does" {
	outlast_a_freeze
	no_cgroup_is_left
}

@test "a job whose cgroup is removed while it is paused is still guarded, and keeps its output" {
	local group

	start run -j 1 --mem 64M ::: 'exec hog say kept mark pid await go' 'exec hog mark second await again touch 200 hang'
	await test -s pid
	kill -TSTP "$runner"
	await paused "$(<pid)"
	group=$(cgroup_of "$(<pid)")
	cat pid >"$CGROUP/cgroup.procs"
	rmdir "$group"
	kill -CONT "$runner"
	touch go

	await test -s second
	group=$(cgroup_of "$(<second)")
	cat second >"$CGROUP/cgroup.procs"
	rmdir "$group"
	touch again
	finish
	[[ $status == 1 && $(<out) == kept ]]
	logged 'past its cap of 64 MiB'
	no_cgroup_is_left
}
