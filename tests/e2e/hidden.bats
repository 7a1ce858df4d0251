#!/usr/bin/env bats
# bats file_tags=slow,poll,serial
# Memory that RSS gets wrong: shared pages, copy-on-write, files and tmpfs.
# shellcheck disable=SC2154

load helpers

@test "eight readers share one copy, and are stopped when they write to it" {
	start exec --mem 400M -- hog touch 200 fork 8 read mark readers await go rewrite 40 hang
	await has_lines 8 readers
	await has_lines $(($(wc -l <trace) + 5)) trace
	[[ ! -s log ]]

	touch go
	finish
	((status == 137))
	logged 'past its cap of 400 MiB'
	trace_has 'map(select(.saw == "usage").usage_bytes // 0 | mib) | any(. > 195 and . < 215)'
}

@test "writing, rereading and mapping a large file is no usage" {
	hw exec --mem 200M -- sh -c 'dd if=/dev/zero of=file bs=1M count=500 status=none && cat file >/dev/null && hog mapfile file sleep 200'
	((status == 0))
	summary_is '.peak_bytes | mib < 50'
}

# bats test_tags=guest:new
@test "a job that fills /dev/shm is stopped, shmem is named, and the others finish" {
	start run -j 4 --budget 300M --stop-on budget ::: "hog await c write $SHM/file 350 hang" \
		'hog touch 20 await over' 'hog touch 20 await over' 'hog touch 20 mark c await over'
	await logged 'is too big:.*MiB in shmem'
	touch over
	finish
	((status == 1))
	logged 'has left 3[0-9][0-9] MiB in shmem'
	summary_is '.done == 3 and .too_big == 1'
}

# bats test_tags=guest:new
@test "a memfd counts, and leaves nothing behind" {
	hw exec --mem 64M -- hog memfd 150 hang
	[[ $status == 137 && $stderr == *"in shmem), past its cap"* && $stderr != *"has left"* ]]
}

@test "another program's tmpfs file is not charged to a job" {
	start exec --mem 64M -- sh -c 'hog mark pid; until [ -e finish ]; do head -c 1000000 /dev/zero | cat >file; done'
	await test -s pid
	hog write "$SHM/file" 150 sleep 300
	touch finish
	finish
	((status == 0))
}

@test "work that stays under half its line is never paused" {
	local rounds=200

	[[ -z ${IN_GUEST:-} ]] || rounds=10
	echo 'int main(void) { return 0; }' >main.c
	hw run -j 3 --budget 300M ::: \
		"seq $((rounds / 5)) | xargs -P 4 -I @ cc -O2 -S -o @.s main.c" \
		"dd if=/dev/zero of=file bs=1M count=$((rounds * 4)) status=none; cat file file | wc -c" \
		"for i in \$(seq $((rounds * 5))); do /bin/true; done"
	((status == 0))
	trace_has 'all(.braked != true and .do != "pause")'
}
