#!/usr/bin/env bats
# bats file_tags=slow
# The freezer, for a job that cannot be parked.
# shellcheck disable=SC2154

load helpers

is_frozen_instead() {
	start run -j 2 --budget 150M --stop-on budget ::: 'hog touch 100 mark old await finish' \
		'strace -f -e none -o /dev/null hog epoll mark young await old ramp 100 20 say young'
	await test -s young -a -s old
	await grep -q 'frozen 1' "/sys/fs/cgroup$(grep -oP '^0::\K.*' "/proc/$(<young)/cgroup")/cgroup.events"
	touch finish
	finish
	[[ $status == 0 && $(<out) == young ]]
	summary_is '.freezes > 0 and .disturbed == 0'
	logged 'it failed after a pause, which may be the cause'
}

@test "a job that cannot be parked is frozen, and runs once more if that makes it fail" {
	with_each_sensor is_frozen_instead
}

@test "an attempt whose write the freezer has cut short is not published" {
	start run -j 2 --budget 150M --stop-on budget ::: 'hog touch 100 mark old await finish' \
		'perl -e "exit !syswrite STDOUT, q(x) x 1e6" | { strace -o /dev/null hog mark young await old ramp 100 20; wc -c; }'
	await test -s young -a -s old
	await grep -q 'frozen 1' "/sys/fs/cgroup$(grep -oP '^0::\K.*' "/proc/$(<young)/cgroup")/cgroup.events"
	touch finish
	finish
	[[ $status == 0 && $(<out) == 1000000 ]]
	summary_is '.disturbed == 1'
}
