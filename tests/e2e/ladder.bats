#!/usr/bin/env bats
# bats file_tags=poll
# Holds, pauses, stops and requeues, with real processes.
# shellcheck disable=SC2154,SC2016

load helpers

@test "--stop-on projection requeues the youngest job early, and it finishes later" {
	hw run -j 2 --budget 200M --poll 1s --stop-on projection ::: \
		'hog await young ramp 150 10 say old' 'hog touch 40 first mark young hang end say young'
	[[ $status == 0 && $output == $'old\nyoung' ]]
	[[ $stderr == *"(youngest, "*"projected to reach"*"will run again (stop 1; after 3 it runs alone)"* ]]
	summary_is '.stops == 1 and (.peak_bytes | mib < 200)'
}

@test "a fast ramp that levels off just under the budget costs nothing" {
	start run -j 2 --budget 300M --stop-on budget ::: \
		'hog await young touch 190 mark old await finish' 'hog touch 100 mark young await finish'
	await test -s old
	await_polls 3
	touch finish
	finish
	((status == 0))
	summary_is '.stops == 0 and (.peak_bytes | mib > 285)'
}

# bats test_tags=guest:new
@test "the youngest job waits, and goes on when there is room" {
	start run -j 2 --budget 150M --stop-on budget ::: \
		'hog touch 100 mark old await finish' 'hog mark young await old ramp 100 1 say young'
	await logged '^paused hog mark young.* of a 150 MiB budget'
	await paused "$(<young)"
	touch finish
	finish
	[[ $status == 0 && $(<out) == young ]]
	logged '^resumed hog mark young'
	summary_is '.stops == 0'
}

# The fork shares 1 MiB, which RSS counts twice and an exact measurement once.
@test "an idle job does not seem to grow when its figure is no longer exact" {
	start run -j 2 --budget 50M --stop-on budget ::: \
		'hog touch 1 fork 1 mark shares await finish & hog await shares touch 40 mark old await finish; wait' \
		'hog mark young await go ramp 20 20 say young'
	await test -s old -a -s young
	await_polls 3
	touch go
	await grep -q '"do":"pause"' trace
	touch finish
	finish
	[[ $status == 0 && $(<out) == young ]]
	trace_has 'all(.job != 1 or .braked != true) and did("stop") == []'
}

# bats test_tags=guest:new
@test "a victim that catches SIGTERM and keeps growing is killed before the grace ends" {
	hw exec --mem 64M --grace 1h -- hog on-term ramp 400 2 hang end ramp 100 1 hang
	[[ $status == 137 && $stderr == *"kept growing after SIGTERM"* ]]
	summary_is '.peak_bytes | mib < 100'
}

@test "a victim that ignores SIGTERM is killed after the grace" {
	hw exec --mem 64M --grace 100ms -- hog on-term hang end ramp 100 1 hang
	[[ $status == 137 && $stderr == *"still running 100 ms (--grace) after SIGTERM"* ]]
}

@test "a job that cannot fit is too big, and the others finish" {
	hw run -j 6 --budget 300M -- hog touch 50 heavy-hangs items ::: a b heavy-400 c d e
	[[ $status == 1 && $(sort <<<"$output" | xargs) == "a b c d e" ]]
	[[ $stderr =~ heavy-400\ is\ too\ big:\ it\ reached\ [0-9]+\ MiB\ alone.\ Raise\ --budget\ \(up\ to ]]
	summary_is '.done == 5 and .too_big == 1 and .failed == 0'
}

@test "three jobs that would deadlock on memory all finish" {
	hw run -j 3 --budget 400M --stop-on budget -- \
		hog touch 120 mark {} await a await b await c touch 130 sleep 100 say {} ::: a b c
	[[ $status == 0 && $(sort <<<"$output" | xargs) == "a b c" ]]
	summary_is '.stops >= 1'
	highwater replay --check trace
}

@test "the oldest job gets its room from a hundred tiny ones" {
	{
		echo 'hog await go touch 250 sleep 100 mark done'
		yes 'hog touch 2 mark tiny await done' | head -n 100
	} >commands
	start run -j 101 --budget 300M --stop-on budget --safe-to-repeat -a commands
	await has_lines 100 tiny
	touch go
	finish
	((status == 0))
	summary_is '.done == 101 and .stops >= 70'
	trace_has 'did("stop") | all(.job > 1) and (map(.job) | unique | length < 100)'
}

@test "a job paused for --max-wait is requeued, which frees its lock for an older one" {
	hw run -j 2 --budget 150M --stop-on budget --max-wait 300ms ::: \
		'hog touch 100 mark old await unlocked & hog await locked; flock lock touch unlocked; wait' \
		'flock lock hog mark locked await old ramp 100 1'
	[[ $status == 0 && $stderr == *"paused for 300 ms (--max-wait)"* ]]
}

@test "after --max-stops a job runs alone" {
	hw run -j 2 --budget 150M --stop-on budget --max-stops 1 ::: \
		'hog await young ramp 100 1' 'hog first touch 100 mark young hang end' true true
	[[ $status == 0 && $stderr == *"will run again, alone (stop 1, --max-stops 1)"* ]]
	trace_has 'map(select(.do == "start" or .do == "finish")) |
		(map(.do == "start" and .count == 2) | index(true)) as $at |
		(.[$at - 1].do == "finish") and (.[$at + 1] | .do == "finish" and .job == 2)'
}

@test "only the job that passes its cap is stopped" {
	hw run -j 2 --mem 64M ::: 'hog touch 200 hang' 'hog touch 50 sleep 500 say fine'
	[[ $status == 1 && $output == fine ]]
	[[ $stderr =~ it\ reached\ [0-9.]+\ MiB,\ past\ its\ cap\ of\ 64\ MiB.\ Raise\ --mem ]]
	summary_is '.stops == 1 and .failed == 1'
}

@test "--mem is reserved in full" {
	start run --verbose -j 4 --budget 250M --mem 100M -- hog await go sleep ::: 100 100 100 100
	await logged 'would bring reservations to 300 of 250 MiB'
	touch go
	finish
	((status == 0))
	trace_has '[foreach .[].do as $do (0; . + ({start: 1, finish: -1}[$do // ""] // 0))] | max == 2'
}
