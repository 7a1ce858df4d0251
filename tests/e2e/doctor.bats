#!/usr/bin/env bats
# What doctor says of a host that has all it needs, and of one that lacks something.
# shellcheck disable=SC2154

load helpers

@test "doctor tests the brake, and gives the budget that would apply" {
	highwater doctor --json --budget 300M >seen
	jq -e '.brake.ok and .rewind.ok and .privileges.ok and .budget.budget_bytes == 300 * 1048576 and
		(.hooks.attached | index("rss_stat")) and (.pressure.found | endswith("/pressure"))' seen
	run highwater doctor
	[[ $output =~ ok\ +brake\ +parked\ a\ child\ at\ [12][0-9.]+\ MiB ]]
}

@test "doctor gives each problem its consequence and its fix" {
	share_programs
	run "${UNPRIVILEGED[@]}" highwater doctor
	[[ $status == 1 && $output =~ LACK\ +privileges.*so:\ highwater\ polls.*fix:\ run\ it\ with\ sudo ]]
	run unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && highwater doctor --json --reserve 1000T'
	((status == 1))
	jq -e '.privileges.ok and ([.btf, .hooks, .brake, .budget] | all(.ok == false and .consequence and .remedy))' <<<"$output"
}

@test "doctor says which brake is left where ptrace is forbidden" {
	run forbid ptrace highwater doctor
	[[ $output =~ LACK\ +brake\ +no\ parking:\ a\ seccomp\ filter.*so:\ jobs\ are\ frozen ]]
	[[ $output =~ LACK\ +rewind\ +no\ rewind:\ a\ seccomp\ filter.*so:\ a\ compiler\ that\ the\ loader ]]
}
