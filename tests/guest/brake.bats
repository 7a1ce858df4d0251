#!/usr/bin/env bats
# What highwaterd's brake does to the processes that it does not stop.
# shellcheck disable=SC2154,SC2016

load daemon

# A victim that ignores SIGTERM and stays, so the brake stays on until the file "leave" exists.
hold_the_brake() {
	guard_cgroup 60 --grace 1h --margin 24M --metrics daemon.prom
	resident victim.service hog on-term mark asked await leave exit 143 end touch 300 hang
	await test -s asked
}

# bats test_tags=guest:old
@test "the daemon parks a grower unseen, also on a terminal, and its SIGKILL leaves none stopped" {
	hold_the_brake
	# Together they would pass the margin, so even in a guest too slow for fast growers both are parked.
	resident . bash -c 'set -m; hog epoll mark plain touch 20; echo "$?" >plain.status'
	resident . script -qec 'hog mark terminal touch 20' /dev/null
	await all_parked plain terminal

	kill -KILL "$runner"
	ends_with 0
	await test -s plain.status
	[[ $(<plain.status) == 0 ]]
}

# bats test_tags=slow
@test "the daemon never undoes a user's Ctrl-Z, and counts its parks" {
	hold_the_brake
	resident . hog mark earlier await go touch 10 hang
	await test -s earlier
	kill -STOP "$pid"
	resident . hog mark other touch 10 mark passed hang
	resident . hog mark later touch 10 hang
	await all_parked other later
	kill -STOP "$pid"

	touch leave
	await test -s passed
	await suspended "$pid"
	dismiss
	suspended "$(<earlier)" && suspended "$(<later)"
	grep -qE '^highwater_parks_total\S+ [1-9]' daemon.prom
	(($(count_logged "paused hog \(pid $pid\)") > 0 && $(count_logged "pid $pid.*SIGSTOP") == 0))
}

# bats test_tags=slow
@test "a late daemon's SIGSTOP is logged, and is undone for the wrapper too, but not the user's own" {
	guard_cgroup 40 --metrics daemon.prom
	kill -STOP "$runner"
	resident victim.service hog ramp 200 3 hang
	await suspended "$pid"
	resident . hog mark user touch 8 hang
	await test -s user
	await suspended "$pid"
	kill -STOP "$pid"
	resident . runuser -u root -- hog touch 8 mark finished
	await suspended "$pid"

	kill -CONT "$runner"
	ends_with 0
	[[ -s finished ]]
	dismiss
	suspended "$(<user)"
	logged 'paused hog .* suspended with SIGSTOP'
	grep -qE '^highwater_suspensions_total\S+ [3-9]' daemon.prom
}

# bats test_tags=guest:new
@test "the daemon finishes a read of /dev/urandom that it has cut, also for another user" {
	hold_the_brake
	resident . setpriv --reuid nobody dd if=/dev/urandom of=random bs=16M count=1 status=none
	await parked "$pid"

	touch leave
	ends_with 0
	(($(stat -c %s random) == 16 * MIB))
	run -1 logged 'cut short'
}
