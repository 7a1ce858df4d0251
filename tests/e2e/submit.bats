#!/usr/bin/env bats
# bats file_tags=poll
# `highwater submit`, and what happens to steps when somebody is signalled.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

# idle_build OPTION...: a build that only offers its budget
idle_build() {
	start build "$@" -- hog mark tool await finish
	await test -s tool
}

# bats test_tags=check
@test "a submitted command keeps its folder, environment, descriptors, limits and status" {
	mkdir below
	hw build --quiet -- bash -c 'cd below; ulimit -n 77; umask 027
		WORD=kept highwater submit -- sh -c "pwd; echo \$WORD; ulimit -n; umask; cat <&5; echo err >&2; exit 7" 5<<<five
		echo $?; highwater submit -- hog raise 10; echo $?; highwater submit -- missing; echo $?'
	[[ $(xargs <<<"$output") == "$WORK/below kept 77 0027 five 7 138 127" && $stderr == err* ]]
}

# bats test_tags=check
@test "without a build, submit says so" {
	run --separate-stderr highwater submit -- touch ran
	refused 125 "no build encloses this command"
	run --separate-stderr highwater submit --to $$ -- touch ran
	refused 125 "process $$ is not a running 'highwater build'"
	[[ ! -e ran ]]
}

# bats test_tags=check
@test "steps do not nest" {
	hw build -j 1 -- highwater submit -- sh -c 'highwater submit -- echo inner; env -i "$(command -v highwater)" submit -- /bin/echo cleared'
	[[ $status == 0 && $(xargs <<<"$output") == "inner cleared" ]]
	summary_is '.jobs == 1'
}

# bats test_tags=slow
@test "a stopped command prints once, and reads its file from the start again" {
	echo input >saved
	INPUT=saved start build -j 2 --budget 150M -- bash -c "$WOUND" - highwater submit -- sh -c 'cat; hog first touch 60 mark young hang end'
	finish
	[[ $status == 0 && $(<out) == input ]]
	summary_is '.jobs == 2 and .stops == 1'
}

@test "a command that reads a pipe, or has --once, is paused and never run again" {
	for submit in 'echo input | highwater submit' 'highwater submit --once <<<input'; do
		rm -f old young
		start build -j 2 --budget 150M -- bash -c "$WOUND" - bash -c \
			"$submit"' -- sh -c "cat; hog touch 90 mark young await paused touch 40"'
		await grep -qs '"do":"pause".*"job":2' trace
		touch paused
		finish
		[[ $status == 0 && $(<out) == input ]]
		trace_has 'did("stop") | map(.job) | unique == [2]'
		rm paused trace
	done
}

@test "a build with a step beside its -j others can be reported on and simulated" {
	hw build -j 1 -- sh -c 'highwater submit --once -- hog mark first await second sleep 100 &
		hog await first; highwater submit -- hog mark second sleep 100 </dev/null; wait'
	timeout "$PATIENCE_S" highwater report | grep -q '2 steps: 2 done'
	timeout "$PATIENCE_S" highwater simulate --json trace | jq -e '.done == 2'
}

@test "a Python pool shares the budget" {
	hw build -j 4 --budget 150M -- python3 -c 'import concurrent.futures, subprocess
def work(n): return subprocess.check_output(["highwater", "submit", "--", "hog", "ramp", "90", "2", "say", str(n)], stdin=subprocess.DEVNULL, text=True).strip()
print(*concurrent.futures.ThreadPoolExecutor(5).map(work, range(5)))'
	[[ $status == 0 && $output == "0 1 2 3 4" ]]
	summary_is '.done == 5 and (.peak_bytes | mib < 185)'
}

# bats test_tags=slow
@test "--to joins a build from outside, with its own cap, and status shows the step" {
	idle_build --budget 150M
	run --separate-stderr highwater submit --to "$runner" --mem 40M -- hog ramp 80 1 hang </dev/null
	[[ $status == 137 && $stderr == *"past its cap of 40 MiB"* ]]
	run --separate-stderr highwater submit --to "$runner" --mem 1G -- true
	refused 125 "1024 MiB"

	highwater submit --to "$runner" -- hog mark step await go say outside </dev/null >result 3>&- &
	helper=$!
	await test -s step
	highwater status | grep -q 'hog mark step'
	touch finish go
	wait "$helper"
	finish
	[[ $status == 0 && $(<result) == outside ]]
}

@test "only the build's user and root may submit" {
	share_programs
	idle_build --user daemon
	run --separate-stderr "${UNPRIVILEGED[@]}" highwater submit --to "$runner" -- touch ran
	refused 125 "only the build's own user, or root"
	[[ ! -e ran && $(highwater submit --to "$runner" -- id -un) == root ]]
}

# bats test_tags=slow
@test "steps run as the caller of sudo, and without root" {
	share_programs
	echo 'int x;' >x.c
	SUDO_UID=$(id -u nobody) SUDO_GID=$(id -g nobody) hw build -- make x.o
	[[ $status == 0 && $(stat -c %U x.o) == nobody ]]
	steps_are x.o

	rm -f x.o trace summary
	"${UNPRIVILEGED[@]}" highwater build --record trace -- make x.o
	steps_are x.o
}

# bats test_tags=slow
@test "when a client is killed, all that its command has started ends" {
	idle_build
	highwater submit --to "$runner" -- sh -c 'hog daemon mark pids hang; hog mark pids hang' </dev/null 3>&- &
	helper=$!
	await has_lines 2 pids
	kill -KILL "$helper"
	await all_gone pids
	touch finish
	finish
	summary_is '.jobs == 0 and .stops == 0'
}

@test "when the runner is killed, no step runs on or hangs" {
	start build -j 1 -- highwater submit -- hog mark inside hang </dev/null
	await test -s inside
	highwater submit --to "$runner" -- touch ran </dev/null 2>waiting 3>&- &
	echo $! >clients
	highwater submit --to "$runner" --once -- hog mark outside hang 2>running 3>&- &
	echo $! >>clients
	await test -s outside
	await grep -qs '"waiting_steps":1' trace

	kill -KILL "$runner"
	await all_gone inside outside clients
	[[ ! -e ran && $(<waiting) == *"has ended, so touch ran was not run" && $(<running) == *"was stopped" ]]
}

@test "SIGTERM to a client reaches its command, also while that is paused" {
	idle_build -j 2 --budget 150M
	highwater submit --to "$runner" -- hog touch 100 mark old on-term say handled exit 3 end hang </dev/null >result 3>&- &
	old=$!
	await test -s old
	# Or a poll would find that both have grown past the budget, and stop the younger.
	await_polls 2
	highwater submit --to "$runner" -- hog mark young ramp 100 1 hang </dev/null 3>&- &
	helper=$!
	await test -s young
	await parked "$(<young)"

	kill "$helper"
	await all_gone young
	kill $old
	wait $old || [[ $? == 3 && $(<result) == handled ]]
}

# A build with one running step and one that waits, in an interactive shell.
in_terminal() {
	stand_in cc 'echo half >$2; hog mark steps await finish'
	printf '%s\n' 'rule cc' '  command = tools/cc -o $out' 'build a: cc' 'build b: cc' >build.ninja
	printf 'all: a b\na b:\n\ttools/cc -o $@\n' >Makefile
	tmux -S socket new-session -d -x 150 'bash --norc' 3>&-
	tmux -S socket send-keys "highwater build -j 1 --sensor $SENSOR -- $1; echo status \$?" Enter
	await test -s steps
}

shows() {
	tmux -S socket capture-pane -p | grep -qE "$1"
}

before_teardown() {
	[[ -e socket ]] || return 0
	tmux -S socket capture-pane -p >log
	tmux -S socket kill-server
}

@test "Ctrl-Z suspends a build and its steps, and fg goes on" {
	in_terminal 'ninja -j 2'
	tmux -S socket send-keys C-z
	await shows '^status 148'
	await paused "$(<steps)"
	touch finish
	tmux -S socket send-keys 'fg; echo status $?' Enter
	await shows '^status 0'
	shows '^highwater: 2 steps: 2 done'
}

@test "Ctrl-C ends a build as it would without highwater" {
	in_terminal 'make -j'
	tmux -S socket send-keys C-c
	await shows 'make: \*\*\* .* Interrupt'
	await all_gone steps
	await shows '^highwater: 0 steps'
	[[ ! -e a && ! -e b ]]

	# make's own status after Ctrl-C varies, so the status is checked with a plain command.
	rm steps
	tmux -S socket send-keys 'highwater build -- tools/cc -o a; echo went on' Enter
	await test -s steps
	tmux -S socket send-keys C-c
	await all_gone steps
	tmux -S socket send-keys 'echo status $?' Enter
	await shows '^status 130'
	run -1 shows '^went on'
}
