#!/usr/bin/env bats
# bats file_tags=check
# Long batches: highwater control, and highwater failures.
# shellcheck disable=SC2154,SC2016

load helpers
load viewers

# Each job waits for a file named after its item.
WAITING=(-c 'hog mark began await go-{} say {}')

@test "control raises and lowers -j without stopping a job, and the trace replays" {
	start run -k -j 1 "${WAITING[@]}" ::: a b c d
	await has_lines 1 began
	[[ $(highwater control jobs 3) == "now 3 jobs at a time" ]]
	await has_lines 3 began
	highwater control "$runner" jobs 1
	touch go-a go-b
	await status_is '.runners[0] | .done == 2 and .running == 1 and .queued == 1'
	touch go-c go-d
	finish
	[[ $status == 0 && $(xargs <out) == "a b c d" && $(wc -l <began) == 4 ]]
	highwater replay --check trace
	[[ $(highwater replay trace) == *"now 3 jobs at a time"* ]]
}

@test "a lower budget spares the running job and binds the next, and a higher one lets more start" {
	start run -j 1 --budget 200M -c 'hog mark began await go-{} touch {} await end-{} say {}' ::: 80 81
	await has_lines 1 began
	highwater control budget 40M
	touch go-80 end-80 go-81
	finish
	[[ $status == 1 && $(<out) == 80 ]]
	logged '^81 is too big'
	highwater replay --check trace

	start run -j 2 --budget 100M --mem 80M "${WAITING[@]}" ::: a b
	await status_is '.runners[0] | .running == 1 and .hold != null'
	highwater control budget 200M
	await status_is '.runners[0].running == 2'
}

@test "drain lets the running jobs finish, gives no status 0, and --resume runs the rest" {
	start run -j 1 "${WAITING[@]}" ::: a b c d e
	await has_lines 1 began
	highwater control drain
	touch go-{a..e}
	finish
	[[ $status == 4 && $(<out) == a ]]
	highwater replay --check trace
	hw run -k --resume "${WAITING[@]}" ::: a b c d e
	[[ $status == 0 && $(xargs <<<"$output") == "b c d e" ]]
}

@test "cancel ends one job, running or queued, and the others go on" {
	start run -k -j 1 --retries 3 "${WAITING[@]}" ::: a b c
	await status_is '.runners[0].jobs | length == 3'
	[[ $(highwater control cancel b) == "cancelled job 2: b" ]]
	await has_lines 1 began
	highwater control cancel 1
	touch go-c
	finish
	[[ $status == 2 && $(<out) == c && $(wc -l <began) == 2 ]]
	highwater failures --json | jq -e '.failures | map(.name + " " + .reason) == ["a cancelled", "b cancelled"]'
	highwater replay --check trace
}

@test "control names what it cannot do" {
	control() { run --separate-stderr highwater control "$@"; }

	control drain
	refused 255 "no batch.* is running"
	start run "${WAITING[@]}" ::: a
	await has_lines 1 began
	control cancel z
	refused 255 "there is no job 'z'"
	control jobs 4000
	refused 255 "from 1 to [0-9]+ jobs at a time"
	control budget 512
	refused 255 "'512' is ambiguous"
	control faster
	refused 255 "takes one of"
	highwater run "${WAITING[@]}" ::: b 2>/dev/null 3>&- &
	helper=$!
	await has_lines 2 began
	control drain
	refused 255 "2 batches are running.*$helper"
}

# bats test_tags=root
@test "only the run's user and root may control it" {
	share_programs
	start run "${WAITING[@]}" ::: a
	await has_lines 1 began
	run --separate-stderr "${UNPRIVILEGED[@]}" highwater control "$runner" drain
	refused 255 "no batch of yours has the pid $runner"

	highwater run --user nobody --state theirs -- hog mark other await ::: go 2>/dev/null 3>&- &
	helper=$!
	await test -s other
	"${UNPRIVILEGED[@]}" highwater control jobs 2
	highwater control "$helper" jobs 1
}

@test "failures gives the item, the cause and the end of stderr, during the run and after it" {
	batch=(--state 'my state' -j 4 --mem 40M -c 'seq 2000 >&2; printf "\033bye %s\n" {} >&2; steps={}; [ -e mended ] || hog $steps')
	mkfifo feed
	exec 7<>feed
	INPUT=feed start run "${batch[@]}" 7>&-
	echo 'exit 3' >&7
	await eval "highwater failures --state 'my state' 2>&- | grep -q '^1 job failed so far'"
	printf '%s\n' 'touch 80 hang' 'say fine' >&7
	exec 7>&-
	finish
	logged "See: highwater failures --state 'my state'$"

	run highwater failures --state 'my state'
	[[ $output == "2 jobs failed"*$'exit 3: exit status 3\n'*$'| 2000\n  | \\x1bbye exit 3\n'*"touch 80 hang: passed its cap of 40 MiB"* ]]
	highwater failures --state 'my state' --json |
		jq -e '.failures[0] | .items == ["exit 3"] and .exit_status == 3 and (.stderr | endswith("bye exit 3\n"))'

	touch mended
	hw run --resume "${batch[@]}" ::: 'exit 3' 'touch 80 hang'
	[[ $(highwater failures --state 'my state') == "0 jobs failed"* ]]

	hw run --timeout 100ms hog ::: hang
	[[ $(highwater failures) == *"hang: timed out"* ]]
}

@test "the report names failures first" {
	hw run -c 'echo "<b>no {}" >&2; sleep 0.{}; exit 2' ::: 0 3
	[[ $(highwater report) == *$'What failed\n  0: exit status 2\n    | <b>no 0'*"2 of 2 jobs failed"* ]]
	highwater report --json | jq -e '.findings[0] | .cause == "failed" and .lost_jobs == 2'
	highwater report --html page
	grep -q 'exit status 2.*&[a-z#0-9]*;b.*no 3' page
}

@test "replay marks the first decision that differs from the recorded one" {
	hw run -j 1 -- true ::: a b c
	[[ $(highwater replay trace --budget 1G) != *'***'* ]]
	run highwater replay trace -j 3
	[[ $output == *"started a"*"*** the first difference"*"started "[bc]* && $(grep -c 'first difference' <<<"$output") == 1 ]]
}
