#!/usr/bin/env bats
# By default, a pause or a hold is logged only once it has lasted a second.
# shellcheck disable=SC2154,SC2016,SC2034

load helpers

# Prints how many pauses or holds in the trace lasted nearly a second or more.
# count_long BEGIN-ACTION END-ACTIONS-REGEX
count_long() {
	jq -s --arg begin "$1" --arg ends "$2" '
		reduce .[] as $r ({now: 0, since: {}, long: 0};
			(if $begin == "pause" then "\($r.job)" else "all" end) as $key
			| if $r.saw then .now = ($r.time_ns // 0)
			elif $r.do == $begin then .since[$key] //= .now
			elif ($r.do // "" | test($ends)) and .since[$key] then
				.long += (if .now - .since[$key] > 9e8 then 1 else 0 end) | del(.since[$key])
			else . end) | .long' trace
}

@test "eight jobs of 100 MiB in a budget of 300 log no short pause or hold" {
	hw run -j 8 --budget 300M --poll 20ms -- hog touch 100 sleep 100 say ::: 1 2 3 4 5 6 7 8
	[[ $status == 0 && ${#lines[@]} == 8 ]]
	trace_has 'did("pause") + did("hold") | length > 0'

	# On a busy machine some can last a second, so compare with the trace.
	(($(grep -c '^paused' <<<"$stderr") <= $(count_long pause '^(resume|stop|finish)$')))
	(($(grep -c '^no longer holding' <<<"$stderr") <= $(count_long hold '^release$')))
	[[ $stderr != *holding* ]] || (($(count_long hold '^release$') > 0))
	[[ $(grep -cvE '^(paused|resumed|holding|no longer holding|stopped|killed|further) ' <<<"$stderr") == 4 ]]
	summary_is "(.stops > 0) == ($(grep -c '^stopped' <<<"$stderr") > 0)"

	highwater replay trace >replayed
	trace_has "did(\"pause\") | length == $(grep -c '  paused ' replayed)"
	trace_has "did(\"hold\") | length == $(grep -c '  holding ' replayed)"
}

@test "a pause and a hold that last are logged once, and so are their ends" {
	start run -j 2 --budget 150M --stop-on budget ::: \
		'hog touch 100 mark old await finish' 'hog await old ramp 100 1' 'echo third'
	await logged '^paused hog await old.*: the jobs use .* MiB of a 150 MiB budget$'
	await logged '^holding new jobs: '
	touch finish
	finish
	((status == 0))
	[[ $(grep -c '^paused' log) == 1 && $(grep -cE '^resumed .* after [0-9.]+ s' log) == 1 ]]
	logged '^no longer holding new jobs$'
}

@test "--verbose logs every pause and hold once, and --quiet logs none" {
	batch=(-j 2 --budget 150M --stop-on budget :::
		'hog touch 100 mark old await finish sleep 1200' 'hog await old ramp 100 1' 'echo third')
	start run --verbose "${batch[@]}"
	await logged '^paused'
	touch finish
	finish
	trace_has "did(\"pause\") | length == $(grep -c '^paused' log)"
	trace_has "did(\"hold\") | length == $(grep -c '^holding' log)"

	rm old
	hw run --quiet "${batch[@]}"
	[[ $status == 0 && -z $stderr ]]
}
