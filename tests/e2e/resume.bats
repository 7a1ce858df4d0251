#!/usr/bin/env bats
# bats file_tags=check
# The journal, and --resume.
# shellcheck disable=SC2154,SC2016

load helpers

WORK_ON='echo {} >>ran; [ ! -e fail-{} ]'

# runs OPTION... ::: ITEM...: prints the items that ran
runs() {
	: >ran
	highwater run --quiet --summary summary -c "$WORK_ON" "$@" || true
	sort ran | xargs
}

@test "--resume runs what has not succeeded, whatever the order of the list" {
	touch fail-b
	[[ $(runs --resume ::: a b c) == "a b c" ]]
	rm fail-b
	[[ $(runs --resume ::: d c b a a) == "a b d" ]]
	summary_is '.done == 3 and .skipped == 2'
	[[ $(runs --resume ::: a a b c d) == "" ]]
	[[ $(highwater run --resume --dry-run -c "$WORK_ON" ::: a e) == "echo e >>ran; [ ! -e fail-e ]" ]]
}

@test "another command, or no --resume, starts afresh" {
	runs ::: a b
	[[ $(highwater run --resume echo ::: a) == a ]]
	touch fail-a
	[[ $(runs --halt now,fail=1 -j 1 ::: a b) == a ]]
	[[ $(runs --resume ::: a b) == "a b" ]]
}

@test "a manifest's request can be edited, and the run resumed" {
	printf '{"command": "hog say small"}\n{"command": "hog touch 100 say large", "mem": "50M"}\n' >list
	hw run --manifest list
	sed -i s/50M/150M/ list
	hw run --resume --manifest list
	[[ $status == 0 && $output == large ]]
}

@test "output that stdout never took is printed by --resume, and the job is not run again" {
	batch=(-c 'echo {} >>ran; echo {}' ::: a)
	highwater run "${batch[@]}" >/dev/full 2>log || status=$?
	((status == 255))
	[[ $(highwater run --resume "${batch[@]}") == a && $(<ran) == a ]]
	[[ -z $(highwater run --resume "${batch[@]}") ]]
}

@test "after SIGKILL at random moments, every output is there once and whole" {
	"$ROOT/tools/test/soak" --short
}

# bats test_tags=root
@test "--resume touches no process that has an old job's pid" {
	unshare --pid --fork --mount-proc sh -c \
		'highwater run -- hog mark pid await ::: go & hog await pid; kill -KILL $!'
	touch go
	unshare --pid --fork --mount-proc sh -ec '
		echo $(($(cat pid) - 1)) >/proc/sys/kernel/ns_last_pid
		hog hang &
		[ $! = "$(cat pid)" ]
		highwater run --resume -- hog mark pid await ::: go
		grep -q "State:.S" /proc/$!/status'
}

@test "the journal has each attempt, with its figures and why it ended" {
	hw run --mem 40M --grow 2 -c 'hog touch {} $([ "$HIGHWATER_ATTEMPT" = 2 ] || echo hang)' ::: 50
	[[ $(sqlite3 .highwater/*.db "SELECT attempt, reason, peak_bytes > 39 * $MIB, cpu_ns > 0, duration_ns > 0 FROM attempts" | xargs) == \
		"1|cap|1|1|1 2|done|1|1|1" ]]
}

@test "a damaged or newer journal is named, and left untouched" {
	runs ::: a
	journal=$(echo .highwater/*.db)
	cp "$journal" good

	refuses_journal() {
		cp "$journal" before
		hw run --resume -c "$WORK_ON" ::: b
		refused 255 "$journal.* $1"
		cmp "$journal" before
	}
	sqlite3 "$journal" 'PRAGMA user_version = 99'
	refuses_journal 'is from a newer highwater'
	yes | head -c 5000 >"$journal"
	refuses_journal 'is damaged'
	head -c 9000 good >"$journal"
	refuses_journal 'is damaged'
	[[ $(<ran) == a ]]
}

@test "a journal of each format version still resumes" {
	for version in 1 2 3; do
		cp -r "$ROOT/tests/fixtures/state-v$version" "v$version"
		[[ $(highwater run --state "v$version" --resume --dry-run echo ::: a b c) == "echo c" ]]
		diff -r "$ROOT/tests/fixtures/state-v$version" "v$version"
		[[ $(highwater run --state "v$version" --resume echo ::: a b c) == c ]]
		[[ -z $(highwater run --state "v$version" --resume echo ::: a b c) ]]
	done
	mkdir elsewhere
	[[ $(env -C elsewhere highwater run --state ../v1 --resume echo ::: a) == a ]]
}

@test "a journal of version 1 tells which copy of an item is missing, and what failed" {
	cp -r "$ROOT/tests/fixtures/copies-v1" .highwater
	touch rep2 rep3
	[[ $(highwater failures) == *"s: exit status 1"* ]]
	for _ in 1 2; do
		hw run --resume --output 'rep{#}' -c 'echo {#} >>ran; [ ! -e fail{#} ]' ::: s s s
		[[ $status == 0 && $(<ran) == 1 && -e rep1 ]]
	done
}

@test "copies of an item are different jobs if their numbers matter" {
	touch fail1
	batch=(--output 'rep{#}' -c '[ ! -e fail{#} ] && echo {}')
	hw run "${batch[@]}" ::: s s t
	rm fail1
	hw run --resume "${batch[@]}" ::: s s t
	summary_is '.done == 1 and .skipped == 2'
	hw run --resume "${batch[@]}" ::: t s s
	[[ $status == 0 && $(cat rep{1,2,3} | xargs) == "t s s" ]]
	hw run --resume "${batch[@]}" ::: s s t
	[[ $status == 0 && $(cat rep{1,2,3} | xargs) == "s s t" ]]
}

@test "jobs of a manifest with one command differ by their names" {
	printf '{"name": "%s", "command": "! mkdir once 2>&-"}\n' a b >list
	hw run -j 1 --output {}.out --manifest list
	[[ $status == 1 && ! -e a.out ]]
	hw run --resume --output {}.out --manifest list
	[[ $status == 0 && -e a.out ]]
	summary_is '.done == 1 and .skipped == 1'
}

@test "a pair of items resumes as a pair" {
	touch fail-b
	batch=(-n 2 -c '[ ! -e fail-{2} ] && echo {1}{2}' ::: a b a c)
	hw run "${batch[@]}"
	rm fail-b
	hw run --resume "${batch[@]}"
	[[ $status == 0 && $output == ab ]]
}

@test "a resumed job cannot overwrite the result of one that is skipped" {
	hw run --output '{/}' -- echo ::: x/a
	hw run --resume --output '{/}' -- echo ::: y/a x/a
	[[ $status == 1 && $(<a) == x/a && $stderr == *"another job's result, from an earlier run"* ]]
	hw run --output '{/}' -- echo ::: y/a
	hw run --resume --output '{/}' -- echo ::: x/a
	((status == 1))
}

@test "one state serves several folders, and a tree that has moved still resumes" {
	mkdir -p tree/one tree/two
	resume_in() { env -C "$1" highwater run --state ../s --resume -c 'echo {}' ::: a 2>log; }

	[[ $(resume_in tree/one) == a && $(resume_in tree/two) == a ]]
	logged "^--resume skips nothing: .* another folder, $WORK/tree/one$"
	mv tree moved
	[[ -z $(resume_in moved/one) && -z $(resume_in moved/two) ]]
	run -1 logged 'skips nothing'
}

@test "a deleted output is named, and --resume-missing makes it again" {
	batch=(--quiet -n 2 --output 'o/{1}' -- echo ::: a b c d)
	hw run "${batch[@]}"
	rm o/c
	hw run --resume "${batch[@]}"
	[[ $status == 0 && $stderr == *"of 2 items"*"missing, such as o/c. --resume-missing"* && ! -e o/c ]]
	hw run --resume-missing "${batch[@]}"
	[[ $status == 0 && -z $stderr && $(<o/c) == "c d" ]]
	summary_is '.jobs == 1'
}

@test "a row that never reached the joblog is added by --resume" {
	mkfifo pipe
	start run --joblog pipe -- hog await ::: go
	head -n 1 pipe >joblog
	touch go
	finish
	((status == 255))
	for _ in 1 2; do
		hw run --resume --joblog joblog -- hog await ::: go
		summary_is '.skipped == 1'
		[[ $(cut -f 1,9 joblog | xargs) == "Seq Command 1 hog await go" ]]
	done
}

# bats test_tags=root
@test "a state folder or a link that another user has made is refused" {
	mkdir target theirs
	ln -s target .highwater
	chown -h nobody .highwater theirs
	for state in .highwater .highwater/. theirs; do
		hw run --state "$state" -- touch ::: started
		refused 255 "that belongs to nobody"
	done
	hw run --shard 1/1 -- touch ::: started
	refused 255 "that belongs to nobody"
	[[ -z $(find target theirs -mindepth 1) && ! -e started ]]
}

@test "with -k, a result that was waiting for its turn is not lost" {
	batch=(-k -j 2 --joblog joblog -c 'echo {} >>ran; [ {} = b ] || hog await go; echo {}' ::: a b)
	start run "${batch[@]}"
	await has_lines 2 joblog
	kill -KILL "$runner"
	[[ ! -s out ]]

	touch go
	[[ $(highwater run --resume "${batch[@]}" | xargs) == "b a" && $(grep -c b ran) == 1 ]]
}
