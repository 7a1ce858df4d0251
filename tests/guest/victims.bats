#!/usr/bin/env bats
# Whom highwaterd stops, and whom it spares.
# shellcheck disable=SC2154,SC2016

load daemon

# bats test_tags=guest:old
@test "the daemon stops the grower, not the idle or the excluded, and says why, whatever its name" {
	new_cgroup
	settled . large touch 100
	resident . choom -n 300 -- hog fork 5 touch 5 mark small hang
	resident . choom -n -1000 -- hog touch 30 mark excluded hang
	await has_lines 5 small
	printf '#!/bin/sh\nprintf %%s "$EARLYOOM_PID $EARLYOOM_NAME" >script.out\n' >script
	chmod +x script
	guard_host 80 -N "$PWD/script" --on-stop 'echo "$HIGHWATER_VICTIM $HIGHWATER_PID $((HIGHWATER_USAGE_BYTES > 20000000))" >hook'

	name=$') R\n$(>x)\xc3'
	resident . hog name "$name" touch 500 hang
	ends_with 143
	await test -s script.out
	[[ $(<hook) == "process $pid 1" && $(<script.out) == "$pid $name" && ! -e x ]]
	dismiss
	all_awake large small excluded
	grep -qF 'stopped ) R\x0a$(>x)\xc3 (pid '"$pid)" log
	(($(count_logged stopped) == 1))

	highwater replay --check trace
	stop=$(grep ^stopped log)
	highwater replay trace | grep -F "$stop"
}

# bats test_tags=guest:old
@test "the daemon stops a growing service whole, but only one process of a session" {
	guard_cgroup 200
	settled idle.service idle touch 80
	resident web.service hog fork 4 mark web ramp 200 4 hang
	await logged 'service /.*/web.service has gone'
	is_empty "$GROUP/web.service"

	resident session-1.scope hog fork 3 mark session ramp 45 4 mark full hang
	await logged 'hog .* has gone'
	# The victim may have been full too.
	victim=$(grep -oP 'stopped hog \(pid \K\d+' log)
	await eval "grep -svx $victim full >others; has_lines 2 others"
	dismiss
	(($(count_logged 'stopped hog') == 1 && $(count_logged stopped) == 2))
	all_awake idle others
}

# bats test_tags=slow
@test "the daemon takes only the process that grows a service, and never a shielded service whole" {
	guard_cgroup 100
	settled web.service helper touch 10
	resident web.service hog name cause touch 300 hang
	ends_with 143
	all_awake helper

	resident db.service choom -n -1000 -- hog mark master hang
	await test -s master
	resident db.service hog fork 3 ramp 38 4 mark full hang
	await has_lines 2 full
	dismiss
	all_awake master full
	(($(count_logged 'stopped service') == 0))
}

# bats test_tags=guest:new
@test "the daemon waits for a slow victim, and kills one that keeps growing before the grace ends" {
	guard_cgroup 80 --grace 1h
	settled . idle touch 20
	resident . hog on-term mark asked await leave exit 143 end touch 300 hang
	await test -s asked
	touch leave
	ends_with 143

	resident . hog on-term touch 300 end touch 300 hang
	ends_with 137
	dismiss
	(($(count_logged stopped) == 2 && $(count_logged '^killed hog.*--margin') == 1))
	all_awake idle
	grep -qx 'oom_kill 0' "$GROUP/memory.events"
}

# bats test_tags=guest:old
@test "a victim with no handler for SIGTERM ends inside MAP_POPULATE, long before its kill line" {
	new_cgroup 360M
	echo 0 >"$GROUP/memory.swap.max"
	guard --cgroup "$GROUP" --reserve 300M --margin 140M --grace 1h
	resident . hog populate 340 hang
	await logged 'has gone'
	dismiss
	(($(count_logged '^stopped hog') == 1 && $(count_logged '^killed') == 0))
	[[ $(jq -r .victim.command state/incidents.jsonl) == 'hog populate 340 hang' ]]
}

# bats test_tags=guest:old
@test "the daemon stops a writer to tmpfs, names what it leaves, and spares the others" {
	guard_cgroup 120
	for name in a b c; do
		settled . "$name" touch 20
	done
	resident . hog name writer write "$SHM/file" 350 hang
	ends_with 143
	resident . hog write "$SHM/more" 2
	await logged 'stopping nothing.*shmem .* holds [0-9]+ MiB'
	dismiss
	all_awake a b c
}

# bats test_tags=slow
@test "to the daemon, copying shared pages is growth, and mapping shared memory is not" {
	guard_cgroup 120 --verbose
	settled . owner write "$SHM/file" 50
	resident . hog name reader fork 6 mapfile "$SHM/file" mark readers hang
	await has_lines 6 readers
	(($(count_logged 'paused|stopped') == 0))

	resident copies.service hog touch 30 fork 4 await go rewrite 30 hang
	touch go
	await logged 'stopped service .*/copies.service'
	all_awake owner readers
}

# bats test_tags=guest:new
@test "a job that the daemon stops is requeued by its runner" {
	guard_host 80
	# The runner's own line lies far beyond the daemon's.
	run --separate-stderr highwater run --reserve 10M -c 'hog first touch 600 end | cat; echo {} $HIGHWATER_ATTEMPT' ::: a
	[[ $status == 0 && $output == "a 2" && $stderr == *"highwaterd found the host short"*"will run again"* ]]
	await logged 'stopped the highwater job of hog'
}

# bats test_tags=slow
@test "the daemon stops a build's growing step, which runs again, and not the build" {
	guard_host 80
	run --separate-stderr highwater build --reserve 10M -- sh -c 'highwater submit -- hog first touch 600 end say built </dev/null; echo went on'
	[[ $status == 0 && $(xargs <<<"$output") == "built went on" && $stderr == *"highwaterd found the host short"*"will run again"* ]]
}

# bats test_tags=slow
@test "the daemon spares what --ignore matches, and a dry run signals nothing" {
	guard_cgroup 100 --ignore '^sacred$' --prefer '^lamb$'
	settled . lamb touch 30
	settled . other touch 40
	settled . sacred touch 45
	await all_gone lamb
	all_awake sacred other

	# An idle process does not pay for the growth of a protected one.
	resident . hog name sacred touch 35 mark sacred hang
	await logged 'stopping nothing.*the cause is sacred .*protected'
	await has_lines 2 sacred
	dismiss
	all_awake sacred other
	kill "$(<other)"
	await all_gone other

	guard --cgroup "$GROUP" --reserve 64M --dryrun
	settled . grower touch 40
	await logged 'would stop grower'
	all_awake grower sacred
	(($(count_logged paused) == 0))
}

# bats test_tags=slow
@test "with its table full, the daemon says so and still guards" {
	guard_cgroup 80 --max-processes 8
	resident . hog fork 20 touch 1 mark crowd hang
	await has_lines 20 crowd
	resident . hog ramp 300 30 hang
	await logged "table of 8 processes is full"
	await gone "$pid"
	await logged "stopped hog \(pid $pid\)"
	all_awake crowd
}

# bats test_tags=slow
@test "with swap to spare, the daemon lets a host swap, and stops what thrashes" {
	dd if=/dev/zero of=swapfile bs=1M count=400 status=none
	chmod 600 swapfile
	mkswap -q swapfile
	swapon swapfile
	new_cgroup 100M
	guard --cgroup "$GROUP" --thrash-pressure 0 --swap-reserve 10M
	settled . idle touch 70
	settled . new touch 70
	dismiss
	all_awake idle new
	(($(count_logged 'paused|stopped') == 0))

	guard --cgroup "$GROUP" --thrash-pressure 5 --thrash-time 1s --thrash-available 50 --swap-reserve 10M
	read -ra again < <(yes 'rewrite 150' | head -n 500 | xargs)
	resident . hog name thrasher touch 150 "${again[@]}"
	await logged 'stopped thrasher.*thrashing'
}

# bats test_tags=slow
@test "the daemon finds a runner that is not in its registry" {
	guard_host 80
	HIGHWATER_RUNTIME_DIR=$WORK/elsewhere run --separate-stderr highwater run --reserve 10M -c 'hog first touch 600 end | cat; echo {} $HIGHWATER_ATTEMPT' ::: a
	[[ $status == 0 && $output == "a 2" && $stderr == *"highwaterd found the host short"* ]]
}
