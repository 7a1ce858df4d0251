#!/usr/bin/env bats
# bats file_tags=check
# Batches, history, pressure, progress, `admit` and `simulate`.
# shellcheck disable=SC2154,SC2016,SC2034

load helpers

@test "one heavy item among 64 costs at most 6 stops, and every item is done once" {
	{ seq 20 && echo heavy-100 && seq 22 64; } >list
	hw run -k -n 32 --mem 64M --grow 2 -a list -- hog first heavy-hangs end items
	[[ $status == 0 && $output == "$(<list)" ]]
	summary_is '.stops == 6'
	highwater replay --check trace
	[[ $(sqlite3 .highwater/*.db 'SELECT count(*) > 5 FROM attempts WHERE after_split') == 1 ]]
}

@test "with history, the longest goes first" {
	batch=(-j 2 -- hog sleep ::: 1 2 3 400)
	highwater run "${batch[@]}"
	longest=$(sqlite3 .highwater/*.db 'SELECT name FROM attempts ORDER BY duration_ns DESC LIMIT 1')
	hw run --verbose "${batch[@]}"
	[[ $(grep -m 1 ^started <<<"$stderr") == "started $longest" ]]
}

@test "the first job starts before the input ends" {
	mkfifo items
	exec 7<>items
	INPUT=items start run -- echo 7>&-
	echo first >&7
	await test -s out
	exec 7>&-
	finish
	((status == 0))
}

@test "pressure holds admission, and stops nothing" {
	start run -j 1 -c 'echo $HIGHWATER_PRESSURE_FILE; hog mark {} await go' ::: a b
	await test -s a
	set_pressure 83.00
	await grep -q '"pressure":8300' trace
	touch go
	await logged 'holding new jobs: memory pressure is 83% \(--pressure 10\)'
	[[ ! -e b ]]

	# A half-written file holds nothing.
	printf 'some avg10=8' >pressure
	finish
	[[ $status == 0 && $(uniq out) == "$WORK/pressure" ]]
	summary_is '.stops == 0'
}

@test "after --pressure-grace, jobs start one at a time" {
	set_pressure 50
	hw run -j 2 --pressure-grace 200ms -- echo ::: a b
	[[ $status == 0 && $(grep -c 'starting one at a time' <<<"$stderr") == 1 ]]
	hw run --pressure 0 -- echo ::: a
	[[ $stderr != *pressure* ]]
}

# bats test_tags=root
@test "with no source of pressure, it says so once" {
	unset HIGHWATER_PRESSURE_FILE
	run --separate-stderr unshare --mount sh -c \
		'mount -t tmpfs none /sys/fs/cgroup; mount -t tmpfs none /proc/pressure; highwater run true ::: a b'
	[[ $status == 0 && $(grep -c 'reports no memory pressure' <<<"$stderr") == 1 ]]
}

@test "admit judges one reading, and with --wait applies the hysteresis" {
	highwater admit --mem 10M
	run --separate-stderr highwater admit --wait --mem 100T
	refused 1 'mem .* is more than'
	set_pressure 7
	highwater admit
	set_pressure 20
	run --separate-stderr highwater admit
	refused 1 'memory pressure is 20%'
	highwater admit --wait --pressure-grace 100ms

	highwater admit --wait 2>log 3>&- &
	runner=$!
	await logged '^waiting'
	set_pressure 4
	finish
	((status == 0))
}

@test "a terminal gets a status line, and anything else plain lines" {
	TERM=xterm script -qefc "highwater run -j 1 -- hog await ::: . go" typescript >/dev/null 3>&- &
	runner=$!
	await grep -qsE '1 done, 1 running, 0 paused, 0 queued; [0-9.]+ of [0-9]+ MiB; .* left' typescript
	touch go
	finish

	hw run -- hog sleep ::: 500
	[[ $stderr != *$'\e'* && $stderr != *$'\r'* ]]
}

@test "simulate runs profiles, with a budget larger than this host" {
	yes '{"name": "a", "step_ms": 10000, "bytes": [100000000000, 100000000000]}' | head -n 4 >profiles
	highwater simulate --json -j 4 --budget 1T --profiles profiles >summary
	summary_is '.done == 4 and .stops == 0 and .wall_s < 21 and .bound_s == 20 and .cpu_s == 80'
	highwater simulate --json -j 4 --budget 200G --profiles profiles >summary
	summary_is '.done == 4 and .wall_s >= 40 and .wall_s < 42'
	highwater simulate --json --budget 1G --profiles profiles >summary
	summary_is '.too_big == 4'

	echo '{"bytes": [1]}' >>profiles
	run --separate-stderr highwater simulate --profiles profiles
	refused 255 'profiles:5: "step_ms"'
}

@test "simulate takes a trace's jobs and settings" {
	highwater simulate --json "$ROOT/tests/traces/real-bpf.jsonl.gz" >summary
	summary_is '.done == 12 and (.budget_bytes | mib == 250) and (.peak_bytes | mib < 260)'
	highwater simulate --json --budget 10G "$ROOT/tests/traces/real-bpf.jsonl.gz" >summary
	summary_is '.done == 12 and .stops == 0 and (.peak_bytes | mib > 260)'
}
