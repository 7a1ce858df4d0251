#!/usr/bin/env bats
# bats file_tags=poll,slow
# A job's result does not depend on whether it was paused.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031

load helpers

# pause_young 'PREFIX' ['STEPS']: the young job runs its hog under the prefix, and has to wait for room.
# It cannot grow past the margin, so it is not stopped even if the runner is late.
pause_young() {
	start run -j 2 --budget 200M --margin 128M --stop-on budget --output 'result-{#}' ::: \
		'hog touch 150 mark old await finish say old' \
		"$1 'hog ${2:-} mark young await old ramp 150 1 say young; echo after'"
	await test -s young -a -s old
	await paused "$(<young)"
	touch finish
	finish
	[[ $status == 0 && $(tr -d '\r' <result-2 | xargs) == "young after" ]]
}

is_parked_once() {
	pause_young "$@"
	summary_is '.brake == "parking" and .parks > 0 and .stops == 0 and .suspensions + .freezes == 0'
}

young_is_parked_and_finishes() {
	await test -s young -a -s old
	await parked "$(<young)"
	touch finish
	finish
	[[ $status == 0 && $(<out) == young ]]
}

@test "a shell with job control does not see the pause" {
	with_each_sensor is_parked_once 'bash -m -c'
}

@test "runuser does not see the pause" {
	share_programs
	with_each_sensor is_parked_once 'runuser -u nobody -- sh -c'
}

@test "script does not see the pause" {
	with_each_sensor is_parked_once 'script /dev/null -qec'
}

@test "a thread in epoll_wait does not see the pause" {
	with_each_sensor is_parked_once 'sh -c' epoll
}

@test "of several threads, the one that grows is parked even if each poll finds it asleep" {
	SENSOR=poll start run -j 2 --budget 100M --poll 200ms --stop-on budget ::: \
		'hog touch 90 mark old await finish' 'hog epoll mark young await old ramp 60 30 say young'
	young_is_parked_and_finishes
	summary_is '.stops == 0'
}

@test "a job is parked without root" {
	share_programs
	"${UNPRIVILEGED[@]}" highwater run -j 2 --budget 150M --stop-on budget --summary summary ::: \
		'hog touch 100 mark old await finish' 'hog mark young await old ramp 100 5 say young' >out 2>log 3>&- &
	runner=$!
	young_is_parked_and_finishes
	summary_is '.sensor == "poll" and .parks > 0 and .stops == 0'
}

@test "exec parks on a terminal, and the shell there sees nothing" {
	# A poll just short of the cap finds the freed pages, and needs no brake. So the job tries until it is parked.
	echo 'until grep -qs "^highwater_parks_total.* [1-9]" metrics; do hog touch 80 lazyfree ramp 80 1 || exit; done; echo status $?' >job
	SHELL=/bin/bash run script -qec "timeout --foreground $PATIENCE_S highwater exec --sensor $SENSOR --mem 100M \
		--summary summary --metrics metrics -- bash --norc -ic '. ./job'" /dev/null
	[[ $output == *"status 0"* && $output != *Stopped* ]]
	summary_is '.parks > 0 and .suspensions == 0'
}

@test "a read of /dev/zero is whole, though the brake comes on in the middle of it" {
	hw exec --mem 200M -- sh -c 'hog touch 150 lazyfree mark pid hang & hog await pid
		dd if=/dev/zero bs=150M count=1 status=none | wc -c; kill $!'
	[[ $status == 0 && $output == $((150 * MIB)) ]]
}

calls_are_whole() {
	hw exec --cgroups off --mem 8M -- calls all 2 "$@"
	((status == 0))
	summary_is '.parks >= 5'
}

@test "every call that can be cut is whole, when its thread is parked in the middle of it" {
	with_each_sensor calls_are_whole
}

@test "every call that can be cut is whole, when a sibling thread is parked" {
	with_each_sensor calls_are_whole sibling
}

# On arm64 no call can be finished, so there the attempts that were cut run again.
@test "whichever call is cut, a batch gives the result of an unpaused run" {
	hw run --cgroups off -j 1 --mem 8M -c 'calls {} 4 || echo cut' ::: write sendfile copy_file_range preadv sendmmsg epoll_wait
	[[ $status == 0 && -z $output ]]
	summary_is '.parks > 0'
}

parking_thread_is_on() {
	[[ $(ps -L -o comm=,psr= -p "$runner" | awk '$1 == "hw-parking" { print $2 }') == "$1" ]]
}

# bats test_tags=root
@test "as a job nears its line, the parking thread moves to its CPU, and parks nothing" {
	cpus=(0 $(($(nproc) - 1)))
	# Early alarms are rate-limited, so each job nears its line again and again.
	SENSOR=bpf start run -j 1 --mem 64M -c 'exec taskset -c {} hog on-term exit 0 end touch 62 mark near-{#} cycle 1 10' ::: "${cpus[@]}"
	for job in 1 2; do
		await test -s near-$job
		await parking_thread_is_on "${cpus[job - 1]}"
		kill "$(<near-$job)"
	done
	finish
	summary_is '.done == 2 and .parks == 0'
}

@test "SIGKILL of the runner leaves no thread parked" {
	# BPF outlives the runner by a moment, so the released job must not grow as far as its SIGSTOP.
	start run -j 2 --budget 150M --stop-on budget ::: \
		'hog touch 100 mark old hang' 'hog mark young await old ramp 60 1 hang'
	await test -s young -a -s old
	await parked "$(<young)"
	# The reaper would kill the job at once, and so hide whether it was released.
	helper=$(ps -o ppid= -p "$(<young)" | xargs)
	until [[ $(<"/proc/$helper/comm") == hw-reaper ]]; do
		helper=$(ps -o ppid= -p "$helper" | xargs)
	done
	kill -STOP "$helper"
	kill -KILL "$runner"
	await awake "$(<young)"
	kill -CONT "$helper"
	await all_gone young old
}

@test "a SIGSTOP from the user, while the job is parked, outlasts the pause" {
	start run -j 2 --budget 150M --stop-on budget --verbose ::: \
		'hog touch 100 mark old await finish' 'hog mark young await old ramp 100 1 say young'
	await logged '^paused'
	await parked "$(<young)"
	kill -STOP "$(<young)"
	touch finish
	await suspended "$(<young)"
	await_polls 2
	suspended "$(<young)"

	kill -CONT "$(<young)"
	finish
	[[ $status == 0 && $(<out) == young ]]
}

@test "the metrics count the parked threads" {
	SENSOR=bpf hw exec --mem 100M --metrics metrics.prom -- hog views 3 60
	grep -qE '^highwater_parks_total\{.*\} [1-9]' metrics.prom
	grep -qE '^highwater_suspensions_total\{.*\} 0' metrics.prom
}
