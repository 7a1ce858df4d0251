#!/usr/bin/env bats
# Memory really runs out here.
# shellcheck disable=SC2154,SC2016

load helpers

# bats test_tags=guest:new
@test "overruns of every kind are stopped before the kernel's OOM killer has to act" {
	bystander touch 200
	before=$(oom_kills)
	hw run -j 1 -- sh -c 'exec hog $0 hang' ::: 'touch 2000' 'touch 300 fork 3 rewrite 300' 'memfd 2000' 'populate 900'
	summary_is '.too_big == 4 and .cgroups'
	(($(oom_kills) == before))
	awake "$helper"
}

# bats test_tags=slow
@test "two runs that each take the default budget both finish" {
	before=$(oom_kills)
	highwater run --state other -- hog ramp 550 2 say ::: first >out 2>first.log 3>&- &
	helper=$!
	hw run -- hog ramp 550 2 say ::: second
	wait "$helper"
	[[ $status == 0 && $(<out) == first && $output == second ]]
	(($(oom_kills) == before))
}

# With a poll of a minute, only a hook can have lowered the line.
lowered_the_line() {
	kill -TERM "$runner"
	finish
	trace_has "[., .[1:]] | transpose | any(.[0].saw == \"shortage\" and .[0].cause == \"$1\" and .[1].do == \"grant\")"
}

# bats test_tags=guest:old
@test "kswapd makes the budget follow at once" {
	start exec --poll 60s -- hog mark pid hang
	await test -s pid
	hog touch 500 write file 350
	lowered_the_line kswapd
}

# bats test_tags=guest:new
@test "direct reclaim makes the budget follow at once" {
	start exec --poll 60s -- hog mark pid hang
	await test -s pid
	dd if=/dev/zero of=file bs=1M count=500 conv=fsync status=none
	# The kernel reclaims on the spot for huge pages that it is told to set aside.
	sysctl -q vm.nr_hugepages=300
	lowered_the_line direct_reclaim
}

# bats test_tags=guest:new
@test "reclaim in an enclosing cgroup makes the budget follow at once" {
	new_cgroup 200M
	mkdir "$GROUP/job" "$GROUP/other"
	(inside "$GROUP/job" highwater exec --poll 60s --record trace -- hog mark pid hang 2>log 3>&-) &
	runner=$!
	await test -s pid
	(inside "$GROUP/other" hog touch 120 write file 150)
	lowered_the_line memcg_reclaim
}

# bats test_tags=guest:new
@test "an OOM kill is blamed on its job, which is requeued whatever its shell returns" {
	# With no memory controller to be had here, only mark_victim can tell.
	new_cgroup
	mkdir "$GROUP/bare"
	(inside "$GROUP/bare" highwater run --summary summary --record trace \
		-c 'choom -n 1000 hog first touch 50 mark pid hang end | cat; echo {} $HIGHWATER_ATTEMPT' ::: a >out 2>log 3>&-) &
	runner=$!
	await test -s pid
	echo f >/proc/sysrq-trigger
	finish
	[[ $status == 0 && $(<out) == "a 2" ]]
	logged "OOM killer killed one of its processes.*will run again"
	summary_is '.cgroups == false'
	trace_has 'any(.cause == "oom_victim")'
}

# bats test_tags=guest:new
@test "without BPF, the cgroup's events and memory.max stand behind a cap" {
	SENSOR=poll hw exec --poll 60s --mem 64M -- sh -c 'hog touch 300 | cat'
	[[ $status == 137 && $stderr == *"past its cap of 64 MiB"* ]]
	trace_has 'any(.cause == "cgroup_event")'
}

# bats test_tags=guest:new
@test "a cgroup's events bring a measurement forward" {
	# File cache takes the job to memory.max, but never to the OOM killer.
	SENSOR=poll hw exec --poll 60s --mem 64M -- hog touch 80 write file 100 hang
	[[ $status == 137 && $stderr == *"past its cap of 64 MiB"* ]]
	trace_has 'any(.saw == "shortage" and .cause == "cgroup_event") and all(.saw != "poll" or .time_ns < 1e9)'
}
