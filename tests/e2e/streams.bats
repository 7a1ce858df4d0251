#!/usr/bin/env bats
# Standard descriptors that are closed, and FIFOs that nobody reads.
# shellcheck disable=SC2154,SC2016

load helpers

# closing REDIRECTION ARGUMENT...
closing() {
	run --separate-stderr sh -c 'exec highwater "$@" '"$1" - "${@:2}"
}

@test "output for a stdout that was closed from the start is an error, and --resume prints it" {
	closing '>&-' run --resume -- hog mark ran say ::: whole
	[[ $status == 255 && $stderr == *"Bad file descriptor"* ]]
	run --separate-stderr highwater run --resume -- hog mark ran say ::: whole
	[[ $status == 0 && $output == whole && $(wc -l <ran) == 1 ]]

	for words in --version --help 'run --help' 'run --dry-run echo ::: a' 'parallel echo ::: a' 'parallel --version' \
		'run --summary /dev/stdout true ::: a' status report; do
		# shellcheck disable=SC2086
		closing '>&-' $words
		[[ $status == 255 && $stderr == *cannot* ]] || { echo "$words" && false; }
	done
}

@test "a batch that needs no standard descriptor passes with all of them closed" {
	closing '<&- >&- 2>&-' run --output 'out/{}' -c 'echo {}; echo noise >&2' ::: a
	[[ $status == 0 && $(<out/a) == a ]]
}

@test "a closed stdin is not an empty list of items" {
	for words in 'run echo' run 'parallel echo' 'parallel --pipe cat' 'run -a /dev/stdin echo'; do
		# shellcheck disable=SC2086
		closing '<&-' $words
		[[ $status == 255 && $stderr == *cannot* ]] || { echo "$words" && false; }
	done
}

@test "the command of exec or build finds closed what its caller has closed" {
	for command in exec build; do
		closing '<&- >&- 2>&-' $command -- sh -c 'for fd in 0 1 2; do [ ! -e /proc/$$/fd/$fd ] || exit 1; done; exit 7'
		((status == 7))
	done
}

@test "a FIFO that gets no reader is an error that names the flag" {
	local flag pids=()

	highwater run --quiet -- true ::: a
	mkfifo fifo
	for flag in summary record joblog; do
		timeout -s KILL "$PATIENCE_S" highwater run --state "$flag.state" "--$flag" fifo -- touch ::: "$flag.ran" 2>"$flag.log" 3>&- &
		pids+=($!)
	done
	run --separate-stderr timeout -s KILL "$PATIENCE_S" highwater report --html fifo
	refused 255 '--html: cannot write fifo: nobody reads'
	for pid in "${pids[@]}"; do
		wait "$pid" || (($? == 255))
	done
	for flag in summary record joblog; do
		grep -- "--$flag: cannot write fifo: nobody reads" "$flag.log"
	done
	[[ ! -e record.ran && ! -e joblog.ran ]]
}

@test "FIFOs with readers get the whole summary, trace and joblog" {
	mkfifo summary trace joblog
	for name in summary trace joblog; do
		timeout "$PATIENCE_S" cp "$name" "$name.read" 3>&- &
	done
	hw run --joblog joblog -- true ::: {1..200}
	wait
	((status == 0 && $(wc -l <joblog.read) == 201))
	jq -e '.done == 200' summary.read
	highwater replay --check trace.read
}

@test "SIGTERM ends a run whose trace is no longer read" {
	mkfifo trace
	exec 5<>trace
	start run -- echo ::: {1..500} 5>&-
	await has_lines 500 out
	kill -TERM "$runner"
	finish
	((status == 143))
}
