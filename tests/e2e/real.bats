#!/usr/bin/env bats
# Twelve jobs of sort, xz and a compiler, in a third of the memory that they need.
# shellcheck disable=SC2154

load helpers

setup_file() {
	export BATCH BUDGET
	BATCH=$(mktemp -d /tmp/highwater-test.XXXXXX)
	chmod 755 "$BATCH"
	"$ROOT/tools/bench/sample-batch" "$BATCH"
	cd "$BATCH" || return
	while read -r command; do
		/usr/bin/time -a -o peaks -f %M sh -c "$command" </dev/null
	done <commands >serial
	BUDGET=$(awk '{ kib += $1 } END { print int(kib / 3) "K" }' peaks)
}

teardown_file() {
	rm -rf "$BATCH"
}

matches_a_serial_run() {
	ln -s "$BATCH"/* .
	"$@" run -j 12 --budget "$BUDGET" --summary summary --record trace --output 'result-{#}' <commands 2>log
	cat result-{1..12} | cmp - serial
	summary_is '.done == 12'
	trace_has 'any(.do == "hold")'
	highwater replay --check trace
}

@test "as root, the output is that of a serial run" {
	matches_a_serial_run highwater
	summary_is '.sensor == "bpf" and .peak_bytes <= .budget_bytes * 1.05'
}

@test "without privilege, the output is that of a serial run" {
	share_programs
	matches_a_serial_run "${UNPRIVILEGED[@]}" highwater
	summary_is '.sensor == "poll"'
}
