#!/usr/bin/env bats
# When parking is late or refused, a batch still ends with the right results.
# shellcheck disable=SC2154,SC2016

load helpers

@test "an attempt that SIGSTOP has reached is never published, and runs again" {
	start run -j 2 --budget 150M --max-stops 1 --output 'result-{#}' ::: 'hog touch 100 mark old await finish' \
		"bash -m -c 'hog mark young await go touch 100 say young; echo after'"
	await test -s young -a -s old
	kill -STOP "$runner"
	touch go
	# The shell may go on to its next command, and kill the suspended hog as it exits.
	is_reached() { suspended "$1" || gone "$1"; }
	await is_reached "$(<young)"

	kill -CONT "$runner"
	await logged 'it was suspended or interrupted in a way that it could notice; will run again$'
	touch finish
	finish
	[[ $status == 0 && $(xargs <result-2) == "young after" ]]
	summary_is '.disturbed == 1 and .suspensions == 1'
	highwater replay --check trace
}

@test "a SIGSTOP that nothing could see costs no attempt" {
	printf '%s\n' '{"command": ["hog", "touch", "100", "mark", "old", "await", "finish"]}' \
		'{"command": ["hog", "mark", "young", "await", "go", "touch", "100", "say", "young"]}' >manifest
	start run -j 2 --budget 150M --manifest manifest
	await test -s young -a -s old
	kill -STOP "$runner"
	touch go
	await suspended "$(<young)"

	touch finish
	await all_gone old
	kill -CONT "$runner"
	finish
	[[ $status == 0 && $(<out) == young ]]
	summary_is '.suspensions == 1 and .disturbed == 0 and .stops == 0'
}

@test "with every alarm answered late, a batch ends with the right results" {
	sabotage parking
	# Whether a job gets far enough past the line to be disturbed depends on the scheduler.
	for _ in {1..20}; do
		hw run -j 6 --budget 200M --margin 16M --output 'result-{}' -c \
			"bash -m -c 'hog touch 20 sleep 400 touch 100 sleep 100 say \$0; echo after' {}" ::: {1..6}
		((status == 0))
		for n in {1..6}; do
			[[ $(xargs <"result-$n") == "$n after" ]]
		done
		highwater replay --check trace
		summary_is '.disturbed == 0' || break
		rm result-*
	done
	summary_is '.disturbed > 0'
}

@test "a job that is disturbed twice runs alone, with only the kill line" {
	sabotage parking
	# RSS counts the views twice, which is a false alarm unless a measurement happens to come first.
	for _ in {1..20}; do
		hw run --mem 100M --margin 16M -c "bash -m -c 'hog views 2 70 say \$0; echo after' {}" ::: whole
		[[ $status == 0 && $(xargs <<<"$output") == "whole after" ]]
		summary_is '.disturbed < 2' || break
	done
	[[ $stderr == *"alone and with only the kill line"* ]]
	trace_has 'did("start") | map(.unbraked == true) == [false, false, true]'
}

@test "under exec, a wrapper that has stopped itself is resumed, and the user is told" {
	share_programs
	start exec --mem 100M --margin 16M -- runuser -u nobody -- hog mark pid await go views 2 70 say whole
	await test -s pid
	kill -STOP "$runner"
	touch go
	await suspended "$(ps -o ppid= -p "$(<pid)" | xargs)"

	kill -CONT "$runner"
	finish
	[[ $status == 0 && $(<out) == whole ]]
	logged 'could not be parked cleanly'
}

# bats test_tags=poll
@test "a traced job cannot be paused, so a younger job is stopped for it" {
	hw run -j 2 --budget 150M --stop-on budget ::: \
		'strace -o /dev/null hog await young ramp 100 5 say old' 'hog touch 100 first mark young hang end say young'
	[[ $status == 0 && $(xargs <<<"$output") == "old young" ]]
	trace_has '(did("stop") | map([.job, .reason])) == [[2, "room"]]'
	# The poll sensor tries to park only a thread that it finds running.
	[[ $SENSOR == poll ]] || trace_has 'any(.unpausable) and did("pause") == []'
	highwater replay --check trace
}

# bats test_tags=poll
@test "where ptrace is forbidden, the youngest job is stopped instead of paused" {
	run --separate-stderr timeout -s KILL "$PATIENCE_S" forbid ptrace highwater run --sensor "$SENSOR" --summary summary -j 2 --budget 150M --stop-on budget ::: \
		'hog touch 100 mark old await again' 'trap "touch again" TERM; hog await old first ramp 100 5 hang end say young'
	[[ $status == 0 && $output == young && $stderr == *"this one cannot be paused"* ]]
	summary_is '.brake == "none" and .parks == 0'
}

# bats test_tags=poll
@test "a job that fails after a pause that its threads could notice runs once more" {
	start run -j 2 --budget 150M --stop-on budget ::: \
		'hog touch 100 mark old await finish' 'hog epoll mark young await old ramp 100 1 exit 3'
	await test -s young -a -s old
	await parked "$(<young)"
	touch finish
	finish
	[[ $status == 1 && $(wc -l <young) == 2 ]]
	logged 'it failed after a pause, which may be the cause; will run again'
	logged 'failed: exit status 3'
}

# bats test_tags=poll
@test "while one job's page tables cannot be read, the others are still braked and stopped" {
	sabotage walks
	start run -j 2 --mem 100M ::: 'hog touch 30 fork 1 mark sharer await finish' \
		'hog count count mark grower await sharer ramp 200 1 hang'
	await test -s grower
	await all_gone grower
	(($(touched_mib) < 125))

	touch finish
	finish
	summary_is '.done == 1 and .failed == 1'
}
