#!/usr/bin/env bats
# Traces: recording them, replaying them, and refusing what is not one.
# shellcheck disable=SC2154

load helpers

record() {
	highwater run -j 2 --budget 150M --record "$1" ::: \
		'hog await young ramp 100 1' 'hog first touch 100 mark young hang end' 2>log
}

replay() {
	run --separate-stderr highwater replay "$@"
}

@test "a replay prints what the run printed" {
	record trace
	replay trace
	((status == 0))
	[[ $output == *"$(grep '^stopped' log)"* && $output == *"$(grep '^paused' log)"* ]]
	[[ ${lines[-1]} == "$(tail -n 1 log)" ]]
}

@test "a trace is gzip if its name says so" {
	record trace.gz
	zcat trace.gz >trace
	trace_has '.[0].format == "highwater-trace" and .[0].version == 4 and .[-1].end'
	highwater replay --check trace.gz
}

@test "--check stops at the first decision that differs" {
	record trace
	sed '0,/"do":"stop"/s//"do":"pause"/' trace >altered
	replay --check altered
	refused 1 "differ at line $(grep -n -m 1 '"do":"stop"' trace | cut -d : -f 1): recorded .*pause.* replayed .*stop"
}

@test "options replace the recorded settings" {
	record trace
	replay trace --budget 1G
	[[ $status == 0 && $output != *stopped* ]]
	replay --check trace --max-stops 1
	((status == 1))
}

@test "the recorded traces still get the same decisions" {
	for trace in "$ROOT"/tests/traces/*.jsonl*; do
		highwater replay --check "$trace"
	done
}

@test "a sample of each format version opens whole" {
	for version in 1 2 3 4; do
		replay "$ROOT/tests/traces/formats/v$version.jsonl"
		[[ $status == 0 && ${lines[-1]} == "2 jobs: 2 done."* ]]
	done
}

@test "a trace that is cut off is replayed as far as it goes, and named" {
	record trace
	head -n -1 trace >at-a-line
	head -c -30 trace >in-a-line
	gzip <trace | head -c -4 >in-the-checksum
	for cut in at-a-line in-a-line in-the-checksum; do
		replay --check $cut
		refused 255 "$cut is cut off at line"
	done
	replay in-a-line
	[[ $status == 255 && $output == *stopped* ]]
}

@test "a foreign, newer or damaged trace is named" {
	echo '{"traceEvents": []}' >foreign
	touch empty
	for file in foreign empty "$ROOT/build/highwater"; do
		replay "$file"
		refused 255 "$file is not a highwater trace"
	done

	sed '1s/"version":1/"version":99/' "$ROOT/tests/traces/formats/v1.jsonl" >newer
	replay newer
	refused 255 "newer is from a newer highwater"

	record trace
	sed '5s/.*/{"saw":"usage","job":-1}/' trace >damaged
	replay --check damaged
	refused 255 "damaged:5: damaged"

	replay missing
	refused 255 "cannot read missing: No such file"
}

@test "a trace that has been through a Windows editor is the same trace" {
	record trace
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/' trace && printf '\r\n'; } >saved
	highwater replay --check saved
}
