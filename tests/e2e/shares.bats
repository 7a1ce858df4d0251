#!/usr/bin/env bats
# bats file_tags=serial
# Several runs in one room. Most jobs only reserve their memory, so the host stays empty.
# shellcheck disable=SC2154,SC2016

load helpers

before_teardown() {
	# shellcheck disable=SC2086
	kill -KILL ${runs:-} 2>/dev/null || true
}

# Sets room_mib, and job_mib so that the default budget has room for three and a half jobs.
measure_room() {
	highwater exec --quiet --reserve 0 --budget 100% --summary probe -- true
	room_mib=$(jq ".budget_bytes / $MIB | floor" probe)
	job_mib=$((room_mib * 3 / 14))
}

# batch NAME COUNT [PREFIX...]: as $pid. Its job N creates NAME-N, and ends when end-NAME-N exists.
batch() {
	seq "$2" | "${@:3}" highwater run -j 8 --reserve 0 --mem "${job_mib}M" --state "state-$1" --record "$1.trace" \
		-- hog mark "$1-{}" await "end-$1-{}" 2>>log 3>&- &
	pid=$!
	runs+=" $pid"
}

# filling_batch NAME: a batch that takes all the room. A run that started before its claim says so
# could take some of that room too.
filling_batch() {
	batch "$1" 20
	await test -s "$1-3"
	await grep -q '"do":"hold"' "$1.trace"
}

shares_are() {
	highwater status --json | jq -e "def mib: . / $MIB; def of(p): .[] | select(.pid == p); .shares | $1" >/dev/null
}

@test "a run that arrives late gets the next room that is freed, and status says for whom it waits" {
	measure_room
	filling_batch long
	long=$pid
	batch late 1
	await shares_are "of($pid).waits_for == $long and of($long).waits_for == $pid"
	[[ $(highwater status) == "2 runs share the host's room"*"runner $pid (root) uses"*"waits for $long"* ]]
	[[ ! -e late-1 ]]

	touch end-long-1
	await test -s late-1
	[[ ! -e long-4 ]]
	touch end-late-1
	await test -s long-4
	wait "$pid"
	highwater replay --check late.trace
}

@test "a run that is suspended or killed holds nobody back" {
	measure_room
	for signal in STOP KILL; do
		filling_batch "first$signal"
		first=$pid
		batch "second$signal" 3
		await shares_are "of($pid).waits_for == $first"
		kill -"$signal" "$first"
		await test -s "second$signal-3"
		kill -KILL "$first" "$pid" || true
		await shares_are 'length == 0'
	done
}

@test "a user with one run gets as much as one with three, and learns no command of theirs" {
	share_programs
	measure_room
	filling_batch secreta
	for name in secret{b,c}; do
		batch "$name" 20
		await shares_are "of($pid).waits_for"
	done
	batch other 20 "${UNPRIVILEGED[@]}"
	await shares_are "length == 4 and (of($pid).share_bytes / (map(select(.user == \"root\").share_bytes) | add) - 1 | fabs < 0.1)"
	await test -s other-1
	(($(find . -name 'secret?-*' | wc -l) == 3))
	[[ $("${UNPRIVILEGED[@]}" highwater status) == "4 runs share"* ]]
	run ! grep -a 'secret\|hog' run/highwater-claim.*
}

@test "absurd claims and broken entries of another user leave a run its half" {
	share_programs
	measure_room
	"${UNPRIVILEGED[@]}" python3 -c 'import fcntl, os, struct, time
os.mkfifo("run/highwater-claim.pipe")
os.symlink("/dev/zero", "run/highwater-claim.link")
entries = [os.open(f"run/highwater-claim.{i}", os.O_CREAT | os.O_RDWR, 0o644) for i in range(100)]
most = 2 ** 64 - 1
while True:
    for i, entry in enumerate(entries):
        fcntl.lockf(entry, fcntl.LOCK_EX)
        os.pwrite(entry, struct.pack("17Q", 1, most, 0, most, most, most, most, 0, *[most if i % 2 else 1] * 9), 0)
    time.sleep(0.1)' 3>&- &
	helper=$!
	await shares_are 'length == 100 or length == 64'
	job_mib=$((room_mib / 9))
	batch own 5
	await test -s own-3
	await shares_are "of($pid).waits_for"
	[[ ! -e own-5 ]]
	touch end-own-{1..5}
	wait "$pid"
	run ! grep -q '"do":"stop"' own.trace
}

@test "a run inside a job claims nothing" {
	hw run -- sh -c 'highwater exec -- highwater status --json' ::: 1
	jq -e '.shares | length <= 1' <<<"$output"
}

@test "a run that starts with no room waits for it, and the default budget follows the room up" {
	hog touch 900 mark near hang 3>&- &
	near=$!
	hog touch 900 mark far hang 3>&- &
	helper=$!
	runs=$near
	await test -s near -a -s far
	measure_room
	start run --reserve "$((room_mib + 400))M" -- hog mark started await ::: end
	await logged 'waiting up to .* for room'
	kill "$near"
	await test -s started
	kill "$helper"
	await shares_are "of($runner).share_bytes | mib > 750"
	touch end
	finish
	((status == 0))
	summary_is '(.budget_bytes | mib) > 750'
	highwater replay --check trace
	highwater report --json | grep -q "\"budget_bytes\": $(jq .budget_bytes summary)"

	hw run --reserve "$((room_mib + 4000))M" --pressure-grace 100ms -- true ::: 1
	[[ $status == 255 && $stderr == *"no room for jobs"* ]]
}

@test "a build inside a build joins it, with its own --step" {
	printf '.PHONY: all a b c d\nall: a b c d\na b c d:\n\t@hog touch 70 </dev/null\n' >Makefile
	hw build --budget 200M -- highwater build --budget 1G --step hog -- make -j
	[[ $status == 0 && $stderr == *"joining the build"* ]]
	summary_is '.done == 4'
	run -127 highwater build -- highwater build -- no-such-program
}
