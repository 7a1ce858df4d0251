#!/usr/bin/env bats
# highwaterd itself: its start, its settings, and what happens when it is held up or killed.
# shellcheck disable=SC2154,SC2016,SC2034

load daemon

daemons_helper() {
	pgrep -P "$runner" hwd-helper
}

# With the daemon suspended, only BPF is left to act.
brake_a_runaway() {
	kill -STOP "$runner"
	resident . hog ramp 110 3 mark passed hang
	await suspended "$pid"
}

# bats test_tags=guest:old
@test "BPF brakes by itself, but never the excluded, and SIGKILL of the daemon resumes" {
	guard_cgroup 80
	brake_a_runaway
	resident . choom -n -1000 -- hog touch 15 mark excluded hang
	await test -s excluded

	kill -KILL "$runner"
	await test -s passed
	await no_pin_is_left
}

all_suspended() {
	local pid

	while read -r pid; do
		suspended "$pid" || return
	done <"$1"
}

# bats test_tags=guest:new
@test "BPF brakes processes that are fast only together" {
	guard_cgroup 40
	resident . hog fork 20 mark crowd await go ramp 20 300 hang
	await has_lines 20 crowd
	kill -STOP "$runner"
	touch go
	await all_suspended crowd
	grep -qx 'max 0' "$GROUP/memory.events"
}

no_pin_is_left() {
	! compgen -G '/sys/fs/bpf/highwaterd-*' >/dev/null
}

# bats test_tags=slow
@test "the daemon replaces a dead helper, and --release resumes after both were killed" {
	guard_cgroup 80
	kill -KILL "$(daemons_helper)"
	await logged 'the helper has died'
	brake_a_runaway
	highwaterd --release
	kill -KILL "$(daemons_helper)" "$runner"
	finish
	suspended "$pid"

	highwaterd --release
	await test -s passed
	no_pin_is_left
}

# bats test_tags=guest:old
@test "the daemon reloads at SIGHUP, keeps its settings after a bad file, and is alone" {
	printf '[daemon]\nreserve = 20M\n' >conf
	guard --config conf
	printf '[daemon]\nreserve = lots\n' >conf
	kill -HUP "$runner"
	await logged 'old settings stay'
	logged "conf:2: reserve: 'lots'"

	printf '[daemon]\navoid = (a{1000}){1000}{100}\n' >conf
	kill -HUP "$runner"
	await logged 'conf:2: avoid: .* is too large'

	printf '[daemon]\nreserve = 30M\navoid = ^sshd$\n' >conf
	kill -HUP "$runner"
	await logged '^reloaded .* acting at 30 of'

	run --separate-stderr highwaterd
	refused 1 'another highwaterd is guarding the host'
}

# bats test_tags=guest:new
@test "the daemon starts in spite of bad lines, names them, and never stops a unit whose section has one" {
	printf '[daemon]\nresreve = 1G\ngrace = 1h\n[unit db]\nstop = nevre\n[unit absent]\nstop = last\n' >conf
	guard_cgroup 60 --config conf
	logged "error: conf:2: there is no setting 'resreve'"
	logged 'error: conf:5: .*never stopped'
	logged 'absent.service. matches no'
	highwater status | grep '^error: conf:2: '

	settled db.service db touch 70
	await logged 'the cause is db .*protected'
	resident app.service hog touch 300 hang
	ends_with 143
	all_awake db
}

# bats test_tags=guest:new
@test "a filter that forbids the daemon's kill path is found at its start" {
	run --separate-stderr timeout "$PATIENCE_S" forbid errno highwaterd
	refused 1 'rehearsal of a stop has failed.*pidfd_send_signal.*not permitted'
	run --separate-stderr timeout "$PATIENCE_S" forbid kill highwaterd
	refused 1 'rehearsal of a stop has failed.*SIGSYS'
}

# bats test_tags=slow
@test "the daemon says what it cannot see, and in a pid namespace touches nothing outside" {
	run --separate-stderr unshare --pid --fork highwaterd
	refused 1 'does not show this pid namespace'
	run --separate-stderr unshare --mount sh -c 'mount -t proc -o hidepid=2,gid=7 proc /proc &&
		exec setpriv --bounding-set -sys_ptrace highwaterd'
	refused 1 '/proc hides other processes'

	new_cgroup 150M
	inside "$GROUP" unshare --pid --fork --kill-child --mount-proc sh -c 'highwaterd --cgroup "$0" --reserve 64M &
		hog await go; hog name insider ramp 300 3; hog hang' "$GROUP" 2>log 3>&- &
	await logged '^guarding'
	logged 'this is a pid namespace'
	settled . outsider touch 60
	touch go
	await logged 'insider \(pid [0-9]{1,2}\) has gone'
	all_awake outsider
}

# bats test_tags=slow
@test "a hook that hangs delays no stop, the daemon waits for no disk, and its trace keeps to its limit" {
	guard_cgroup 40 --on-stop 'exec hog mark hooks await end' --ignore '^a|b$' --record-limit 256K -r 0.01
	await test -s trace.1
	before=$(cut -d ' ' -f 12 "/proc/$runner/stat")
	for stops in 1 2; do
		resident . hog touch 300 hang
		await has_lines "$stops" hooks
	done
	touch end
	[[ $(cut -d ' ' -f 12 "/proc/$runner/stat") == "$before" ]]
	grep -qE '^VmLck:\s+[1-9]' "/proc/$runner/status"

	dismiss
	logged '^memory available'
	(($(cat trace trace.1 | wc -c) <= 256 * 1024))
	highwater replay --check trace
	highwater replay --check trace.1
}

# bats test_tags=slow
@test "the daemon does not start if its signals are reported as sent and do nothing" {
	run --separate-stderr timeout "$PATIENCE_S" forbid pretend highwaterd
	refused 1 'rehearsal of a stop has failed: SIGTERM did not reach the child'
}

# bats test_tags=slow
@test "where ptrace is forbidden, the daemon says so and still guards" {
	new_cgroup 144M
	forbid ptrace highwaterd --state state --cgroup "$GROUP" --reserve 64M 2>log 3>&- &
	runner=$!
	await logged '^guarding'
	logged 'forbids ptrace, so the brake can only use SIGSTOP'
	resident . hog touch 300 hang
	ends_with 143
}

# bats test_tags=slow
@test "earlyoom's -g, -P, -n, --syslog and --ignore-root-user do what they say" {
	share_programs
	cp "$ROOT/build/highwaterd" bin
	printf '#!/bin/sh\necho "$EARLYOOM_NAME" >before\n' >script
	chmod +x script
	dbus-daemon --session --address "unix:path=$WORK/bus" --nofork 3>&- &
	helper=$!
	await test -S bus
	export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$WORK/bus
	new_cgroup 184M
	resident . sh -c 'exec dbus-monitor --system >signals'
	resident . busybox syslogd -n -O "$WORK/log"
	await test -S /dev/log -a -s signals
	highwaterd --state state --cgroup "$GROUP" --reserve 64M -g -n -P "$PWD/script" --syslog --ignore-root-user 3>&- &
	runner=$!
	await logged 'highwaterd\[.*guarding'

	resident . setsid "${UNPRIVILEGED[@]}" sh -c 'hog mark member hang | hog name grower touch 300 hang'
	await logged 'grower .* has gone'
	all_gone member
	await grep -q 'so grower .* was stopped' signals
	await grep -qx grower before

	settled . roots touch 130
	await logged 'the cause is roots .*protected'
	all_awake roots
}

# bats test_tags=slow
@test "on a crowded host, small processes share records, and a swarm among them is found" {
	new_cgroup
	resident crowd.service hog fork 700 mark crowd hang
	await has_lines 700 crowd
	guard_host 70
	resident session-1.scope hog name swarm fork 100 ramp 20 200 hang
	await logged 'swarm .* has gone'
	dismiss
	is_empty "$GROUP/session-1.scope"
	(($(count_logged ^stopped) == 1 && $(wc -l <"$GROUP/crowd.service/cgroup.procs") == 701))
	grep -q '"siblings":[0-9][0-9]' trace
	highwater replay --check trace
}
