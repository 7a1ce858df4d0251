#!/usr/bin/env bats
# bats file_tags=slow
# What BPF does by itself: SIGSTOP half a margin past the line, and the kill line.
# The runner is suspended wherever it could otherwise be the one acting.
# shellcheck disable=SC2154

load helpers

# bats test_tags=guest:old
@test "the brake holds at a cap while the runner is suspended" {
	unleash "--mem 64M --margin 10M" touch 400
	await suspended "$(<pid)"
	(($(rss_mib "$(<pid)") >= 60 && $(rss_mib "$(<pid)") <= 72))

	kill -CONT "$runner"
	finish
	((status == 137))
	logged 'past its cap of 64 MiB'
}

# bats test_tags=guest:old
@test "the brake holds on huge pages" {
	unleash "--mem 64M --margin 10M" huge 400
	await suspended "$(<pid)"
	(($(rss_mib "$(<pid)") <= 72))
}

# bats test_tags=guest:old
@test "the brake holds all threads" {
	unleash "--mem 64M --margin 10M" threads 4 100
	await suspended "$(<pid)"
	(($(touched_mib) <= 72))
}

@test "the brake holds each of several processes" {
	unleash "--mem 64M --margin 10M" fork 4 mark children touch 100
	await has_lines 4 children
	while read -r child; do
		await suspended "$child"
	done <children
	(($(touched_mib) <= 72))
}

@test "the brake holds on the sum over all jobs" {
	start run -j 2 --budget 100M --margin 10M -- hog count count mark pids await go touch 80 say ::: a b
	await has_lines 2 pids
	kill -STOP "$runner"
	touch go
	some_job_is_suspended() { suspended "$(head -n 1 pids)" || suspended "$(tail -n 1 pids)"; }
	await some_job_is_suspended
	(($(touched_mib) <= 108))

	kill -CONT "$runner"
	finish
	[[ $status == 0 && $(sort out | xargs) == "a b" ]]
}

@test "somebody's SIGCONT does not undo the brake" {
	unleash "--mem 64M --margin 10M" touch 400
	for _ in 1 2 3; do
		await suspended "$(<pid)"
		kill -CONT "$(<pid)"
	done
	await suspended "$(<pid)"
	(($(rss_mib "$(<pid)") <= 76))
}

# bats test_tags=guest:old
@test "the kill line ends MAP_POPULATE, which SIGSTOP cannot" {
	unleash "--mem 64M --margin 16M" populate 500
	await gone "$(<pid)"

	kill -CONT "$runner"
	finish
	((status == 137))
	summary_is '.peak_bytes | mib | . >= 78 and . <= 88'
}

@test "the kill line ends mlock" {
	unleash "--mem 64M --margin 16M" mlock 500
	await gone "$(<pid)"
	[[ ! -e survived ]]
}

@test "an attempt that lost a process has failed, though its shell returns 0" {
	start run --mem 64M -c 'echo early; hog mark pid await go populate {} | wc -c; hog mark shell' ::: 500
	await test -s pid
	kill -STOP "$runner"
	touch go
	await test -s shell
	await all_gone shell

	kill -CONT "$runner"
	finish
	[[ $status == 1 && ! -s out ]]
	summary_is '.done == 0 and .failed == 1'
}

@test "a job that meets the kill line beside others is requeued" {
	start run -j 2 --budget 150M --margin 16M ::: 'hog touch 100 mark old await finish' \
		'hog first mark pid await go end populate 100 say young'
	await test -s old -a -s pid
	kill -STOP "$runner"
	touch go
	await all_gone pid

	kill -CONT "$runner"
	await logged 'grew by 16 MiB \(--margin\) after the brake came on.*will run again \(stop 1; after 3 it runs alone\)'
	touch finish
	finish
	[[ $status == 0 && $(<out) == young ]]
}

@test "a brake on an overestimate is lifted, and costs nothing" {
	# The child maps its parent's 60 MiB, so RSS counts it twice.
	unleash "--mem 100M --margin 10M" shared 60 fork 1 mark child read exit 0
	await test -s child
	await suspended "$(<child)"

	kill -CONT "$runner"
	finish
	((status == 0))
	logged 'hog could not be parked cleanly: it was suspended'
	trace_has 'did("resume") | any(.reason == "false_alarm")'
}

@test "a process outside the jobs is left alone while they are at their line" {
	unleash "--budget 64M" touch 400
	await suspended "$(<pid)"
	hog touch 100
}

# bats test_tags=guest:old
@test "the brake works in a pid namespace, on the right process" {
	run unshare --pid --fork --mount-proc highwater exec --sensor bpf --mem 100M --record trace -- \
		hog shared 60 fork 1 read touch 200
	((status == 137))
	trace_has 'any(.braked)'
}

@test "bpftool shows each process's RSS, peak and rate by name" {
	start exec --mem 200M -- hog touch 30 free ramp 20 2 mark pid hang
	await test -s pid
	map_has hw_procs ".[].value | select(.pid == $(<pid)) |
		(.rss_bytes / $MIB | . > 18 and . < 24) and .peak_bytes / $MIB > 28 and .rate_bytes_per_s > 0"
	map_has hw_jobs ".[0].value | .job == 1 and .cap_bytes == 200 * $MIB and .usage_bytes > 18 * $MIB"
	map_has hw_total '.[0].value | .line_bytes > 0 and .samples_dropped == 0'
	maps | jq -es 'all(.name | startswith("hw_"))'
}

@test "hw_procs forgets processes that have exited" {
	start exec -- hog spawn fork 20 threads 3 1 mark pid hang
	await test -s pid
	await map_has hw_procs "map(.value.pid) == [$(<pid)]"
}
