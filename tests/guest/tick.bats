#!/usr/bin/env bats
# The daemon, while only the timer tick watches. Here the tick's reach is 384 MiB.
# shellcheck disable=SC2154

load daemon

# frees_about MIB: the incident's size for its victim is within a fifth of that
frees_about() {
	highwater incidents --state state --json | jq -e --argjson mib "$1" ".incidents[0].victim.usage_bytes / $MIB / \$mib | . > 0.8 and . < 1.2"
}

# bats test_tags=guest:new
@test "a tight but steady host has no page-fault hook, and a sudden runaway is still stopped at the line" {
	new_slice
	guard_host 60
	resident app.service hog name runaway count count touch 10 mark ready await go touch 500 hang
	await test -s ready
	await eval '! has_fault_hooks'
	bpftool map dump name hw_tasks | jq -e ".[] | select(.key == $pid).value.rss_bytes > 9 * $MIB"

	touch go
	only_stopped tick 'runaway'
	(($(touched_mib) < 75))
}

# bats test_tags=slow
@test "memory that RSS does not show is blamed on its taker, though it began out of the tick's reach" {
	for kind in memfd pipe; do
		new_slice
		guard_host 480
		await eval '! has_fault_hooks'
		settled session-1.scope idle touch 5
		resident session-1.scope leak $kind 900 64000 runaway
		only_stopped tick 'runaway'
		frees_about 475
		before_teardown
		rm -r state idle
		rmdir "$GROUP"/*/ "$GROUP"
	done
	GROUP=
}
