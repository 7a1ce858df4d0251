#!/usr/bin/env bats
# Things that go wrong under highwater. None may lose output, strand a paused process or signal a
# stranger. tests/preload/sabotage.c makes most of them happen, and tests/slow has the others.
# shellcheck disable=SC2154

load helpers

# From now on the runner can open nothing, though it keeps what it has.
take_descriptors() {
	prlimit --pid "$runner" --nofile=0:
}

return_descriptors() {
	prlimit --pid "$runner" --nofile=1024:
}

# Both results are published and printed once, whether by the run that failed or by the next.
survives_a_broken_disk() {
	local batch=(run -j 1 --resume --output 'results/{}' -c 'echo {} | tee {out}; hog mark began await go-{}' ::: a b)

	sabotage
	touch go-a
	start "${batch[@]}"
	await test -s out -a -s results/a
	touch "broken-$1" go-b
	finish
	((status != 0))
	logged "$2"
	[[ ! -e results/b ]]

	rm "broken-$1"
	hw "${batch[@]}"
	[[ $status == 0 && $(cat results/*) == $'a\nb' && $(grep -c a out) == 1 && $output == b ]]
}

@test "with both rings full, a brake is found by the poll and lifted" {
	sabotage rings
	hw exec --mem 100M -- hog shared 60 fork 1 read say whole
	[[ $status == 0 && $output == whole ]]
	trace_has 'all(.saw != "sample")'

	hw exec --mem 64M --margin 10M -- hog count count touch 400
	((status == 137 && $(touched_mib) <= 72))
}

@test "when the kernel refuses BPF's signals, the runner still parks the job" {
	sabotage signals
	start run -j 2 --verbose --budget 100M --margin 30M ::: 'hog touch 60 mark old await finish say old' \
		'hog mark young await go touch 62 mark grown await finish say young'
	await test -s young -a -s old
	# If the old job still faulted a page in, it would need room, and the young one would be stopped.
	# So it would if the policy learned of its last pages only together with the young job's.
	await asleep "$(<old)"
	await_polls 2
	# With the runner suspended, the job passes the line by more than half the margin, so BPF signals.
	kill -STOP "$runner"
	await suspended "$runner"
	touch go
	await test -s grown

	kill -CONT "$runner"
	await logged '^paused hog mark young'
	await paused "$(<young)"
	touch finish
	finish
	[[ $status == 0 && $(sort out | xargs) == "old young" ]]
	logged "the kernel refused [0-9]+ of BPF's signals"
}

@test "a process that hw_procs has no room for is measured at every poll" {
	sabotage procs
	start exec -- hog fork 1 mark pid await go touch 20 mark grown await finish
	await test -s pid
	await map_has hw_procs 'length == 1'
	await_polls 1
	touch go
	await test -s grown
	await_polls 5
	grep '"saw":"usage".*}' trace | jq -es "any(.usage_bytes > 20 * $MIB)"

	touch finish
	finish
	logged '1 processes were only polled'
}

@test "a process that is braked while hw_braked is full is resumed too" {
	sabotage notes
	unleash "--mem 100M --margin 10M" shared 60 fork 3 mark children read exit 0
	await has_lines 3 children
	while read -r child; do
		await suspended "$child"
	done <children

	kill -CONT "$runner"
	finish
	((status == 0))
}

@test "a failed fsync publishes nothing, and --resume makes up for it" {
	survives_a_broken_disk fsync 'Input/output error|disk I/O error'
}

@test "a failed write to the journal publishes nothing, and --resume makes up for it" {
	survives_a_broken_disk pwrite 'cannot use the journal'
}

@test "checking that --output can be written leaves nothing there, even if it never gets to unlink" {
	mkdir results
	run strace -o calls -e inject=unlink,unlinkat:error=EIO \
		highwater run --output 'results/{}' -- echo ::: a
	[[ -z $(find results -name '.highwater-*') ]]
}

@test "a job that cannot be resumed for lack of descriptors is resumed later" {
	start run -- hog mark pid await ::: finish
	await test -s pid
	kill -TSTP "$runner"
	await suspended "$runner"
	await paused "$(<pid)"

	take_descriptors
	kill -CONT "$runner"
	await_polls 2
	return_descriptors
	touch finish
	finish
	((status == 0))
}

@test "a stop that cannot be sent for lack of descriptors is sent later" {
	unleash "--mem 64M --grace 1h" touch 400
	await suspended "$(<pid)"
	take_descriptors
	kill -CONT "$runner"
	await_polls 2
	return_descriptors
	finish
	((status == 137))
}

@test "output that cannot be read for lack of descriptors is printed by --resume" {
	sabotage spool
	hw run --resume -- hog mark ran say ::: whole
	[[ $status == 255 && -z $output && $stderr == *"Too many open files"* ]]

	rm broken-spool
	hw run --resume -- hog mark ran say ::: whole
	[[ $status == 0 && $output == whole && $(wc -l <ran) == 1 ]]
}

@test "a job that ends while no descriptors are left loses no output" {
	local batch=(run --resume -- hog mark pid await finish say ::: whole)

	start "${batch[@]}"
	await test -s pid
	take_descriptors
	touch finish
	finish
	((status != 0))

	hw "${batch[@]}"
	[[ $status == 0 && $(<out)$output == whole ]]
}

@test "a stranger that gets a paused process's pid is neither resumed nor stopped" {
	reuse_a_pid() {
		local stranger

		start run -c '(hog mark pid hang &); hog mark shell {}' ::: hang
		await test -s pid -a -s shell
		kill -TSTP "$runner"
		await suspended "$runner"
		kill -KILL "$(<pid)"
		await test ! -e "/proc/$(<pid)"

		# Start times tell processes apart, and count in hundredths of a second.
		sleep 0.02
		echo $(($(<pid) - 1)) >/proc/sys/kernel/ns_last_pid
		hog raise 19 say resumed >stranger &
		stranger=$!
		[[ $stranger == "$(<pid)" ]]
		await suspended "$stranger"

		kill -CONT "$runner"
		await awake "$(<shell)"
		kill -TERM "$runner"
		finish
		suspended "$stranger"
		grep -qx 'ShdPnd:.0*' "/proc/$stranger/status"
	}
	export -f reuse_a_pid start finish await state_of gone suspended paused awake
	SENSOR=$SENSOR PATIENCE_S=$PATIENCE_S unshare --pid --fork --mount-proc bash -ec reuse_a_pid
}
