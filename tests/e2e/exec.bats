#!/usr/bin/env bats
# bats file_tags=check
# highwater exec: as if the command had been run directly.
# shellcheck disable=SC2154,SC2016

load helpers

# on_terminal SHELL-TEXT
on_terminal() {
	SHELL=/bin/bash run script -qec "$1" /dev/null
}

@test "the command has the caller's stdin, stdout, stderr and process group" {
	hw exec -- sh -c 'cat; echo err >&2; ps -o pgid= -p $$ >group' <<<in
	[[ $status == 0 && $output == in && $stderr == err ]]
	(($(<group) == $(ps -o pgid= -p $$)))
}

# bats test_tags=root
@test "the exit status is the command's" {
	hw exec -- hog exit 7
	[[ $status == 7 && -z $stderr ]]
	hw exec -- sh -c 'kill -USR1 $$'
	((status == 138))
	run -127 --separate-stderr highwater exec -- no-such-program
	refused 127 "cannot run 'no-such-program'"
	hw exec --mem lots -- true
	refused 125 "not a size"
}

@test "a command past the budget is stopped once, and never by a projection" {
	hw exec --budget 100M -- hog mark pids touch 200 hang
	[[ $status == 137 && $stderr == *"too big"* && $(wc -l <pids) == 1 ]]
	hw exec --stop-on projection --budget 100M -- hog touch 95 sleep 200
	((status == 0))
}

@test "signals are forwarded" {
	start exec -- hog on-term say caught exit 5 end mark pid hang
	await test -s pid
	kill -TERM "$runner"
	finish
	[[ $status == 5 && $(<out) == caught ]]
}

@test "a signal is forwarded even if the command's start has not been reported yet" {
	sabotage
	for command in exec build; do
		rm -f pid
		touch broken-start
		start $command -- hog on-term say caught exit 5 end mark pid hang
		await test -s pid
		kill -TERM "$runner"
		await grep -qx 'ShdPnd:.0*' "/proc/$runner/status"
		rm broken-start
		finish
		[[ $status == 5 && $(<out) == caught ]]
	done
}

@test "the command does not outlive a killed highwater" {
	start exec -- sh -c 'hog daemon mark pids hang; hog mark pids hang'
	await has_lines 2 pids
	kill -KILL "$runner"
	await all_gone pids
}

@test "on a terminal, an interactive shell sees no SIGSTOP" {
	on_terminal "highwater exec --mem 100M -- bash --norc -ic 'for n in 1 2 3; do hog touch 80 lazyfree touch 80; done; echo status \$?'"
	[[ $output == *"status 0"* && $output != *Stopped* ]]
	on_terminal "highwater exec --mem 64M -- bash --norc -ic 'hog touch 300 hang; true'"
	[[ $status == 137 && $output != *Stopped* ]]
}

@test "the terminal's modes come back after a kill" {
	on_terminal "stty -g >before; highwater exec --mem 64M -- sh -c 'stty raw -echo; hog touch 300 hang'; stty -g >after"
	[[ -s before ]]
	cmp before after
}
