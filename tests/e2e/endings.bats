#!/usr/bin/env bats
# What the log, `failures` and the report say about how a run has ended.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

# bats test_tags=poll
@test "failures lists a build's steps with their errors, and where one that was too big was growing" {
	echo 'int main(void) { return nothing; }' >bad.c
	printf 'all: bad.o big\nbig:\n\thog touch 900 hang\n' >Makefile
	hw build --budget 60M --step hog --state state -- make -k
	[[ $status == 2 && ${stderr_lines[-1]} == *"See: highwater failures --state state" ]]
	summary_is '.exit_status == 2'
	run -0 highwater failures --state state
	[[ $output == "2 steps failed"*"bad.o: exit status 1"*"undeclared"*"too big"*"one sample"*"main (hog)"* ]]
	[[ $(highwater report --state state) == *"It has failed, with exit status 2"* ]]

	hw build --state state -- sh -c 'cc -c bad.c; highwater submit true; exit 3'
	[[ $(highwater failures --state state) == *"sh: exit status 3"*"bad.o: exit status 1"* ]]
	hw build --state state -- sh -c 'kill -SEGV $$'
	[[ $(highwater failures --state state) == "1 step failed: sh -c kill -SEGV \$\$"$'\n\n'"sh: killed by signal 11"* ]]
	hw build --state state -- true
	[[ $(highwater failures --state state) == "0 steps failed: true" ]]
}

# The brake's line also has room for make, so a poll finds a slow step between the two.
@test "a step that is too big has a stack even if it has not reached the brake's line" {
	printf 'big:\n\tperl grow\n' >Makefile
	echo 'for (;;) { push @all, "x" x 4000; $n++ for 1 .. 2000 }' >grow
	SENSOR=poll hw build --budget 12M --step perl -- make
	[[ $(highwater failures) == *"too big"*"one sample"*"(perl)"* ]]
}

# bats test_tags=poll,guest:old
@test "a job at its cap has a stack in failures, which other users cannot read" {
	share_programs
	hw run --mem 40M -- hog touch {} sleep 1000 ::: 1 900
	highwater failures --json | jq -e '.failures[0].stack | map(.function) | index("main") > index("step_touch")'
	run -255 "${UNPRIVILEGED[@]}" highwater failures
	[[ $output == *"Permission denied" ]]
}

@test "a build that passes has no failures, and one with nothing to do keeps the last report" {
	echo '#include <no_such.h>' >probe.c
	echo 'int main(void) {}' >main.c
	hw build -- sh -c 'cc -c probe.c 2>/dev/null; make main.o'
	[[ $status == 0 && $stderr != *failed* && ${stderr_lines[-1]} == *"1 with an error that the build ignored"* ]]
	summary_is '.exit_status == 0 and .failed == 1'
	hw build -- make main.o
	[[ $(highwater failures) == "0 steps failed"* ]]
	run -0 highwater report
	[[ $output == *hungriest*main.o* && $output != *failed* ]]
}

@test "a cancelled build is not reported as finished, however its tool answers the signal" {
	for answer in 'exit 2' 'exit 0' -; do
		rm -f started
		start build -- bash -c "trap '$answer' TERM; highwater submit true; touch started; while sleep 0.05; do :; done"
		await test -e started
		kill -TERM "$runner"
		finish
		summary_is ".exit_status == $status"
		[[ $(highwater report) == *"interrupted; "*"It was cancelled"* ]]
		logged 'The build was cancelled$'
	done
}

@test "a step that a timeout ends while it waits is blamed on the wait" {
	hw build -j 1 -- sh -c 'highwater submit hog mark first await go & hog await first
		timeout 1 highwater submit echo second; status=$?; touch go; wait; exit $status'
	[[ $status == 124 && $stderr == *"ended 1 step that highwater had kept waiting, such as echo second"* ]]

	hw build -- timeout 1 highwater submit hog hang
	[[ $status == 124 && $stderr != *waiting* ]]
}

@test "a job that meets the lock of its stopped attempt is told so, whether it waits or fails" {
	for wait in 'until mkdir lock; do sleep 0.1; done' 'mkdir lock || exit 1'; do
		rm -rf lock old young
		printf '%s\n' 'hog mark old await young touch 70' \
			"hog await old; $wait; hog touch 60 first mark young hang end; rmdir lock" >list
		start run -j 2 --budget 100M --safe-to-repeat -a list
		await logged 'highwater had stopped it at 6. MiB.*lock file'
		kill -TERM "$runner" || true
		finish
	done
}

@test "only the first of many stops is logged, and the report has them all" {
	hw run --mem 20M --grow 1.5 -- hog touch ::: 60 61 62
	((status == 0 && $(grep -c ^stopped <<<"$stderr") == 1))
	# On a busy machine a hold can last long enough to be logged.
	(($(grep -cvE '^(no longer )?holding ' <<<"$stderr") <= 6))
	[[ $stderr == *"--verbose shows each"* ]]
	stops=$(jq .stops summary)
	highwater report --json | jq -e ".stops | length == $stops and length > 3 and all(.reason == \"cap\")"
	[[ $(highwater report) == *"The stops"*" cap "*61* ]]
	hw run --verbose --state other --mem 20M --grow 1.5 -- hog touch ::: 60 61 62
	(($(grep -c ^stopped <<<"$stderr") == $(jq .stops summary)))
}

@test "sudo is advised only where BPF would have helped" {
	share_programs
	run -0 "${UNPRIVILEGED[@]}" highwater run hog touch ::: 20
	[[ $output == *"poll sensor"* && $output != *sudo* ]]
	run "${UNPRIVILEGED[@]}" highwater run -j 2 --budget 100M -- hog mark {} await a await b touch 90 sleep 500 ::: a b
	[[ $output == *"run it with sudo"* ]]
}
