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
	hw run --mem 40M --grow 2 -- hog touch ::: 50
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
	cp -r "$ROOT/tests/fixtures/state-v1" .highwater
	[[ $(highwater run --resume echo ::: a b c) == c ]]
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
