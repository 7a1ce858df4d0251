#!/usr/bin/env bats
# bats file_tags=slow
# Paging a job out, on real swap.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031

load helpers
load ../e2e/builds

before_teardown() {
	[[ -z $runner ]] || kill -KILL "$runner"
	! grep -q zram /proc/swaps || swapoff /dev/zram0
	[[ ! -e $WORK/swapfile ]] || swapoff "$WORK/swapfile" || true
	rm -f "$WORK/swapfile"
}

# swap_on disk|zram [MIB]
swap_on() {
	local device=$WORK/swapfile

	if [[ $1 == zram ]]; then
		device=/dev/zram0
		echo 1 >/sys/block/zram0/reset
		echo "${2:-400}M" >/sys/block/zram0/disksize
	else
		fallocate -l "${2:-400}M" "$device"
		chmod 600 "$device"
	fi
	mkswap -q "$device"
	swapon "$device"
}

swapped_pages() {
	awk '/^pswp(in|out) / { pages += $2 } END { print pages }' /proc/vmstat
}

# three_finish COMMAND...: the command runs three programs that each append a line to `started`
three_finish() {
	local before

	rm -f started summary ready-?
	before=$(swapped_pages)
	run timeout -s KILL "$PATIENCE_S" "$@"
	echo "$output; $(($(swapped_pages) - before)) pages swapped"
	((status == 0))
	(($(wc -l <started) == 3))
	summary_is ".stops == 0 and .page_outs > 0 and (.sensor == \"poll\" or (.peak_bytes | mib) < 60 + 32) and
		$(($(swapped_pages) - before)) * $(getconf PAGESIZE) <= 2.5 * .paged_out_bytes"
}

# large N: the three wait for each other while they are small, so that none can simply be held back.
large() {
	echo "echo $1 >>started; exec hog numbered 12 mark ready-$1 await ready-1 await ready-2 await ready-3 sleep 1000 numbered 36 sweep 600"
}

# by_each_means COMMAND ARGUMENT...: with cgroups, without, and without root
by_each_means() {
	local options=(--summary summary --budget 60M -j 3)

	three_finish highwater "$1" "${options[@]}" --state root-state "${@:2}"
	summary_is .cgroups
	three_finish highwater "$1" "${options[@]}" --state tree-state --cgroups off "${@:2}"
	three_finish "${UNPRIVILEGED[@]}" highwater "$1" "${options[@]}" --state own-state "${@:2}"
	summary_is '.sensor == "poll" and (.cgroups | not)'
}

in_a_batch_and_a_build() {
	swap_on "$1"
	share_programs
	by_each_means run ::: "$(large 1)" "$(large 2)" "$(large 3)"
	large '$1' >program
	by_each_means build -- sh -c 'seq 3 | xargs -P 3 -n 1 sh program'
}

@test "three programs that cannot be repeated, of 80% of the budget each, finish with swap on a disk" {
	in_a_batch_and_a_build disk
}

@test "they do so with zram" {
	in_a_batch_and_a_build zram
}

# wound 'YOUNG STEPS' OPTION...
# Starts an old job, and a young one with those steps. `touch go` makes the old one need its room.
wound() {
	rm -rf go young finish old .highwater
	start run -j 2 --budget 100M --stop-on budget --safe-to-repeat "${@:2}" ::: \
		"hog await go ${OLD:-touch 70 mark old await finish}" "hog $1 mark young await finish sweep 1"
	await test -s young
}

# The same, once the young job has worked for longer than it would take to page it out.
wound_late() {
	wound "$@"
	await_polls 40
	touch go
	await test -s old
}

end_batch() {
	touch finish
	finish
	((status == 0))
}

# bats test_tags=guest:new
@test "a job that has worked long is paged out, every view shows that, and it loses nothing" {
	swap_on disk
	OLD='numbered 70 mark old sweep 1000000000' wound_late 'numbered 60' --metrics metrics
	await logged 'paging out hog numbered.*costs about [0-9.]+ s; a stop would lose [0-9.]+ s'
	await grep -qs '"do":"paged_out"' trace
	(($(rss_mib "$(<young)") < 2))
	[[ $(highwater status) == *"1 paged out"*"is paged out"* ]]
	await grep -qE '^highwater_jobs_paged_out\{.*\} 1$' metrics
	[[ $(highwater doctor) == *"by process_madvise() and memory.reclaim"* ]]

	touch finish
	kill "$(<old)"
	finish
	[[ $(wc -l <young) == 1 ]]
	summary_is '.done == 1 and .page_outs == 1 and .stops == 0 and .lost_cpu_s == 0'
	highwater replay --check trace
	highwater report --json | grep -q paged_out
}

# How long a moment is depends on the machine, so the test takes whichever remedy the costs call for.
@test "a job that has only just started is stopped if that costs less, and the log gives both costs" {
	swap_on disk
	start run -j 2 --budget 60M --stop-on budget --safe-to-repeat ::: \
		'hog huge 20 await young huge 20' 'hog first huge 30 mark young await old end'
	await logged 'lost\).*paging it out would cost [0-9.]+ s|costs about [0-9.]+ s; a stop would lose'
	touch old
	finish
	((status == 0))
	trace_has '(did("stop") | all(.page_out_ns >= .duration_ns)) and (did("page_out") | all(.page_out_ns < .duration_ns))'
}

@test "with --page-out off, or no swap in its request, a job is stopped" {
	swap_on disk
	for options in '--page-out off' '--swap 0'; do
		# shellcheck disable=SC2086
		wound_late 'numbered 60' $options
		end_batch
		summary_is '.page_outs == 0 and .stops > 0'
	done
}

# will_not_leave 'YOUNG STEPS' OPTION...
will_not_leave() {
	wound_late "$@"
	end_batch
	logged 'keeps [0-9]+ of [0-9]+ MiB after paging out'
	summary_is '.page_outs == 1 and .stops > 0'
}

@test "memory that will not leave is noticed, and the job is stopped" {
	swap_on zram
	will_not_leave 'mlock 60'
	will_not_leave 'noise 60'
	will_not_leave 'noise 60' --cgroups off
	will_not_leave 'memfd 60' --cgroups off
}

@test "pages that forks share stay, and that holds nobody up" {
	swap_on disk
	will_not_leave 'touch 60 fork 1'
	trace_has 'did("paged_out")[0].duration_ns > 0'
}

@test "with a cgroup, files in memory are paged out too" {
	swap_on disk
	wound_late 'memfd 60'
	end_batch
	summary_is '.page_outs > 0 and .stops == 0'
}

@test "swap that fills meanwhile is noticed" {
	swap_on disk
	wound 'numbered 60'
	echo 8M >"$(dirname "$(cgroup_of "$(<young)")")/memory.swap.max"
	await_polls 40
	touch go
	await test -s old
	end_batch
	logged 'after paging out'
	summary_is '.stops > 0'
}

@test "a slow device delays no pause" {
	swap_on disk
	new_cgroup
	echo +io >"$CGROUP/cgroup.subtree_control"
	echo "$(mountpoint -d /tmp) wbps=100000" >"$GROUP/io.max"
	inside "$GROUP" highwater run -j 3 --budget 100M --stop-on budget --safe-to-repeat --record trace ::: \
		'hog await go touch 70 hang' 'hog mark third await more touch 500 hang' 'hog numbered 60 mark young hang' 2>log 3>&- &
	runner=$!
	await test -s young
	await_polls 40
	touch go
	await logged 'paging out'
	touch more
	await parked "$(<third)"
	(($(rss_mib "$(<third)") < 70))
	run ! grep -q '"do":"paged_out"' trace
	echo "$(mountpoint -d /tmp) wbps=max" >"$GROUP/io.max"
}

@test "a job's cap counts what has been paged out" {
	swap_on disk
	start run -j 2 --budget 100M --stop-on budget --safe-to-repeat --config <(printf '[memory]\ndefault = 80M\n') ::: \
		'hog await go touch 70' 'hog touch 60 mark young await more touch 50 hang'
	await test -s young
	await_polls 40
	touch go
	await grep -qs '"do":"finish","reason":"done"' trace
	touch more
	finish
	logged 'past its cap of 80 MiB'
}

@test "killing highwater during a page-out leaves nothing behind, and --resume works" {
	swap_on disk
	share_programs
	for prefix in env "${UNPRIVILEGED[*]}"; do
		rm -rf go young finish old .highwater trace
		jobs=('hog await go touch 70' 'hog numbered 60 mark young await finish sweep 1')
		$prefix highwater run -j 2 --budget 100M --stop-on budget --safe-to-repeat --record trace ::: "${jobs[@]}" 2>log 3>&- &
		runner=$!
		await test -s young
		await_polls 40
		touch go
		await logged 'paging out'
		kill -KILL "$runner"
		finish
		await all_gone young
		touch finish
		# shellcheck disable=SC2086
		await $prefix highwater run --resume -j 1 --budget 100M ::: "${jobs[@]}"
	done
}

@test "a build that fails for want of room says that swap would have saved it" {
	hw build --budget 60M -- sh -c 'for i in 1 2 3; do hog touch 18 mark $i await 1 await 2 await 3 touch 36 & done; wait'
	[[ $status == 137 && $stderr == *"With swap, the others would have been paged out"* ]]
}
