#!/usr/bin/env bats
# bats file_tags=serial
# The timer tick, and the hooks beyond rss_stat. With a poll of a minute, only a hook can be what acts.
# shellcheck disable=SC2154

load helpers

# bats test_tags=slow,guest:old
@test "copy-on-write is braked at the cap, though RSS never moves" {
	unleash "--mem 150M --margin 10M --poll 60s" touch 100 fork 1 mark child rewrite 100
	await test -s child
	await suspended "$(<child)"
	(($(touched_mib) >= 140 && $(touched_mib) <= 158))

	kill -CONT "$runner"
	finish
	((status == 137))
	trace_has 'any(.braked and .cause == "copy_on_write")'
}

# bats test_tags=slow,guest:old
@test "rewriting pages that are no longer shared is no growth" {
	hw exec --mem 150M --poll 60s -- hog touch 100 spawn fork 1 rewrite 100 spawn fork 1 rewrite 100
	((status == 0))
	trace_has 'all(.braked != true)'
}

# bats test_tags=slow,guest:old
@test "allocations that RSS does not show wake user space" {
	hw exec --mem 64M --poll 60s -- hog memfd 300
	((status == 137))
	trace_has 'any(.cause == "allocation")'
}

# bats test_tags=slow
@test "if that alarm goes unanswered, BPF brakes" {
	unleash "--mem 64M --margin 100M" memfd-slowly 300
	await suspended "$(<pid)"
	[[ ! -e survived ]]
}

# bats test_tags=slow
@test "a kernel without the optional hooks still gets the BPF sensor" {
	LC_ALL=C sed 's/btf_trace_page_fault_user/btf_trace_page_fault_none/; s/btf_trace_mark_victim/btf_trace_mark_nobody/' \
		/sys/kernel/btf/vmlinux >btf
	run --separate-stderr unshare --mount sh -c \
		'mount --bind btf /sys/kernel/btf/vmlinux && highwater exec --sensor bpf --verbose --mem 64M hog touch 200'
	[[ $status == 137 && $stderr == *"no page_fault_user tracepoint"*"no mark_victim tracepoint"* ]]
}

# A line at this distance is out of the tick's reach, on a host of up to four CPUs
FAR_MIB=2000

# idle_job OPTIONS STEP...: starts a job that waits for the file go, while only the tick watches
idle_job() {
	# shellcheck disable=SC2086
	start exec $1 -- hog count count mark pid await go "${@:2}" mark survived hang
	await test -s pid
	await eval '! has_fault_hooks'
}

@test "far from any line only the tick watches, and each process's size and peak are still in the map" {
	idle_job "--mem ${FAR_MIB}M --poll 10ms" ramp 200 1 mark grown
	touch go
	await test -s grown
	await map_has hw_procs ".[0].value | .rss_bytes > 199 * $MIB and .peak_bytes < 203 * $MIB"
	await eval '! has_fault_hooks'
}

# bats test_tags=slow
@test "far from any line, a job that ends between two ticks has its true peak" {
	for mib in 6 20 90; do
		hw exec --poll 60s -- hog touch $mib
		summary_is "(.peak_bytes | mib) - $mib | . > -2 and . < 3"
	done
}

@test "the hooks come on as a job nears its cap or the budget, and go off when it has freed its memory" {
	for line in --mem --budget; do
		rm -f pid go free
		idle_job "$line ${FAR_MIB}M --poll 10ms" huge $((FAR_MIB - 100)) await free free
		touch go
		await has_fault_hooks
		touch free
		await eval '! has_fault_hooks'
		kill "$runner" && finish
	done
}

@test "if the runner does not attach the hooks in time, the tick itself brakes" {
	idle_job "--mem ${FAR_MIB}M --margin 400M --poll 10ms" touch $((FAR_MIB + 300))
	kill -STOP "$runner"
	touch go
	await suspended "$(<pid)"
	[[ ! -e survived ]]
	(($(touched_mib) > FAR_MIB - 2))
}

@test "the tick finds memory that RSS does not show, so a distant cap holds for that too" {
	for steps in "memfd $((FAR_MIB + 500))" "touch 600 fork 3 rewrite 600 hang"; do
		# shellcheck disable=SC2086
		hw exec --mem ${FAR_MIB}M --poll 60s -- hog $steps
		((status == 137))
	done
	hw exec --budget 2G --poll 60s -- hog memfd 300 sleep 100
	trace_has 'any(.cause == "tick")'
}

# bats test_tags=slow
@test "with the budget in reach, every hook is on before the first job" {
	unleash "--budget 64M --margin 100M" memfd-slowly 300
	await suspended "$(<pid)"
	[[ ! -e survived ]]
}

@test "far from any line, jobs run under polling while the programs load, and are then followed whole" {
	sabotage load
	start exec --user nobody -- sh -c 'hog touch 20 mark first await go touch 80 mark grown await end & wait'
	await test -s first
	await trace_has 'any(.saw == "usage" and (.usage_bytes | mib > 20))'
	rm broken-load
	await map_has hw_procs "map(.value) | length == 2 and any(.pid == $(<first) and .rss_bytes > 19 * $MIB)"
	touch go
	await test -s grown
	touch end
	finish
	summary_is '.sensor == "bpf" and (.peak_bytes | mib | . > 98 and . < 110)'
}

@test "a build that ends before the programs have loaded still has its peak" {
	sabotage load
	hw build --poll 60s -- sh -c 'hog touch 40; hog touch 10'
	summary_is '.peak_bytes | mib | . > 38 and . < 46'

	# The trace is flushed at each poll, so this run has the usual ones.
	rm trace
	start build -- sh -c 'hog touch 20 await end & hog touch 20 await end; wait'
	await trace_has 'any(.saw == "usage" and (.usage_bytes | mib > 40))'
	touch end
	finish
}

@test "a batch that ends before the programs have loaded does not wait for them" {
	sabotage load
	hw run -k -j 2 -- echo ::: a b c
	[[ $status == 0 && $output == $'a\nb\nc' ]]
}
