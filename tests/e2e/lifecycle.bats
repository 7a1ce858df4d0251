#!/usr/bin/env bats
# bats file_tags=poll:slow
# No job outlives its run, and none stays paused.
# shellcheck disable=SC2154

load helpers

# An old job that runs, with a child in a session of its own, and a young one that is paused.
start_three() {
	start run -j 2 --budget 150M --stop-on budget --safe-to-repeat --output 'result-{#}' "$@" ::: \
		'hog daemon mark pids await finish; hog mark pids touch 100 mark old await finish' \
		'hog mark pids mark young await old ramp 100 1' 'hog mark third'
}

start_with_a_paused_job() {
	start_three --verbose
	await logged '^paused'
	await paused "$(<young)"
}

nothing_is_left() {
	all_gone pids && [[ -z $(find . -name '*result*') && ! -e third ]]
}

resumes() {
	touch finish
	start_three --resume
	finish
	[[ $status == 0 && $(echo result-*) == "result-1 result-2 result-3" ]]
}

ends_by() {
	start_with_a_paused_job
	kill "-$1" "$runner"
	finish
	((status == 128 + $(kill -l "$1")))
	nothing_is_left
	summary_is '.jobs == 3 and .unfinished == 3'
	resumes
}

@test "SIGINT ends every job, paused or not" {
	ends_by INT
}

@test "SIGTERM ends every job, paused or not" {
	ends_by TERM
}

@test "SIGHUP ends every job, paused or not" {
	ends_by HUP
}

# bats test_tags=slow
@test "after SIGKILL to the runner, the keeper ends every job and then itself" {
	start_with_a_paused_job
	pgrep -P "$runner" >keeper
	kill -KILL "$runner"
	await all_gone keeper
	nothing_is_left
	resumes
}

@test "a second signal cuts the grace short" {
	start run --grace 1h -- hog on-term mark term hang end mark pid ::: hang
	await test -s pid
	kill -TERM "$runner"
	await test -s term
	kill -TERM "$runner"
	finish
	all_gone pid
}

@test "a job whose reaper is killed runs again, and its first output is discarded" {
	# shellcheck disable=SC2016
	hw run ::: 'echo $HIGHWATER_ATTEMPT; [ $HIGHWATER_ATTEMPT = 2 ] || { kill -KILL $PPID; hog hang; }'
	[[ $status == 0 && $output == 2 ]]
	highwater replay --check trace
}

@test "a job that kills its reaper every time fails, and leaves nothing" {
	# shellcheck disable=SC2016
	hw run -j 1 ::: 'hog daemon mark pid hang; hog await pid; kill -KILL $PPID; hog hang' 'echo next'
	[[ $status == 1 && $output == next ]]
	all_gone pid
}

@test "what a command leaves running gets the grace to finish, and is then stopped" {
	hw run --grace 1h ::: 'hog daemon sleep 100 say late'
	[[ $status == 0 && $output == late ]]

	hw run --grace 100ms ::: 'hog daemon mark pid hang; until [ -s pid ]; do :; done'
	[[ $status == 0 && $stderr == *"stopped what hog daemon mark pid hang"*" left running"* ]]
	all_gone pid
}

# bats test_tags=slow
@test "Ctrl-Z pauses every job, and fg hands them back to the policy" {
	start_with_a_paused_job
	kill -TSTP "$runner"
	await suspended "$runner"
	while read -r pid; do
		await paused "$pid"
	done <pids

	kill -CONT "$runner"
	await awake "$(<old)"
	paused "$(<young)"
	touch finish
	finish
	((status == 0))
	summary_is '.done == 3 and .stops == 0'
}

@test "a process that the user has suspended is not resumed" {
	start run -c 'hog mark mine hang & hog mark other {}' ::: hang
	await test -s mine -a -s other
	kill -STOP "$(<mine)"
	await suspended "$(<mine)"

	kill -TSTP "$runner"
	await suspended "$runner"
	await paused "$(<other)"
	kill -CONT "$runner"
	await awake "$(<other)"
	suspended "$(<mine)"
}

@test "jobs stay guarded while nobody reads stdout" {
	mkfifo out
	exec 7<>out
	start run -j 2 --mem 64M ::: 'head -c 1000000 /dev/zero; touch printed' \
		'hog mark pid await printed sleep 200 touch 200 hang' 7>&-
	await test -s pid
	await all_gone pid

	kill -TERM "$runner"
	finish
	((status == 143))
}

@test "a closed stdout ends the run with the reason" {
	highwater run -j 2 ::: 'hog await pid; yes | head -c 1000000' 'hog mark pid hang' 2>log | true
	((PIPESTATUS[0] == 255))
	logged 'cannot write to stdout: Broken pipe'
	all_gone pid
}

@test "the same run cannot start twice on one state, but another can" {
	start run -- hog mark pid await ::: finish
	await test -s pid
	run --separate-stderr highwater run -- hog mark pid await ::: finish
	refused 255 'already running'
	highwater run -- true ::: other
}

# kill_all_at_once: stops the runner, the keeper and the reapers first, so that none of them can react
kill_all_at_once() {
	local own

	mapfile -t own < <(pgrep -P "$runner" '^hw-(keeper|reaper)$')
	mapfile -t -O "${#own[@]}" own < <(pgrep -P "${own[0]}" '^hw-reaper$')
	kill -STOP "$runner" "${own[@]}"
	kill -KILL "$runner" "${own[@]}"
}

# The reaper holds both ends of one pipe for each process or group that it has tethered.
has_tethers() {
	(($(find "/proc/$(<reaper)/fd" -lname 'pipe:*' -printf '%l\n' | sort | uniq -d | wc -l) >= $1))
}

# bats test_tags=guest:old
@test "no job outlives the runner, the keeper and the reapers when all get SIGKILL at once" {
	# shellcheck disable=SC2016
	start run -c 'echo $PPID >reaper; hog fork 2 mark pids hang & hog daemon mark pids hang; timeout 1h hog mark pids {}' ::: hang
	await has_lines 4 pids
	await has_tethers 3
	kill_all_at_once
	await all_gone pids
}

@test "nor does the command of exec, and its caller is unharmed" {
	# shellcheck disable=SC2016
	start exec -- sh -c 'echo $PPID >reaper; hog mark pids fork 2 mark pids hang'
	await has_lines 3 pids
	await has_tethers 3
	kill_all_at_once
	await all_gone pids
}

# The first job runs, and the second has been started on a slot that has no reaper yet.
start_with_a_suspended_keeper() {
	mkfifo lines
	exec 5<>lines
	INPUT=lines start run -j 2 --mem 64M 5>&-
	echo 'hog mark pid await go touch 200 hang' >&5
	await test -s pid
	helper=$(pgrep -P "$runner" '^hw-keeper$')
	kill -STOP "$helper"
	await suspended "$helper"
	echo 'hog mark second' >&5
	exec 5>&-
	await grep -q '"do":"start".*"job":2' trace
}

@test "while the keeper is suspended, limits hold, and a job that needs a reaper waits" {
	start_with_a_suspended_keeper
	touch go
	await logged 'past its cap'
	await all_gone pid
	[[ ! -e second ]]

	kill -CONT "$helper"
	finish
	[[ $status == 1 && -s second ]]
}

@test "while the keeper is suspended, SIGTERM ends the run at once" {
	start_with_a_suspended_keeper
	kill -TERM "$runner"
	finish
	[[ $status == 143 && ! -e second ]]
	gone "$helper"
	summary_is '.unfinished == 2'
}

@test "once the keeper has died, a job that needs a reaper ends the run with an error" {
	start_with_a_suspended_keeper
	kill -KILL "$helper"
	finish
	[[ $status == 255 && ! -e second ]]
	logged 'the keeper has died'
	all_gone pid
}
