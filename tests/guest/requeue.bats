#!/usr/bin/env bats
# bats file_tags=slow
# highwaterd requeues the compilers of builds that know nothing of it.
# shellcheck disable=SC2154,SC2016,SC2034,SC2030,SC2031

load daemon
load ../e2e/builds

NOBODY=(setpriv --reuid nobody --regid nogroup --clear-groups)

# project COUNT MIB: in a folder p that only nobody may enter, with the objects of a plain build in bare
project() {
	mkdir p bare
	for ((i = 1; i <= $1; i++)); do
		hungry_c "f$i" "$2" >"p/f$i.c"
		hungry_c "f$i" "$2" | sed '/_Static_assert/d' >"bare/f$i.c"
	done
	printf 'all: $(patsubst %%.c,%%.o,$(wildcard *.c))\nCFLAGS := -w\n' | tee bare/Makefile >p/Makefile
	make -s -C bare
	chown -R nobody p
	chmod 700 p
	kills=$(oom_kills)
}

same_objects() {
	for object in bare/*.o; do
		cmp "$object" "p/${object##*/}"
	done
	(($(oom_kills) == kills && $(count_logged '^stopped') == 0))
}

# bats test_tags=guest:new
@test "another user's make -j in a container only takes longer, and is one incident" {
	project 6 40
	guard_cgroup 110
	resident build "${NOBODY[@]}" unshare --user --map-root-user --mount --pid --fork --mount-proc make -s -j -C p
	ends_with 0
	await logged 'no longer have to take turns'
	dismiss
	same_objects
	highwater incidents --state state --json | jq -e '.incidents | length == 1 and
		(.[0] | .outcome == "requeued" and .victim.process == "cc1" and .cost.rewinds > 0 and .cost.lost_cpu_ms > 0)'
	[[ $(highwater incidents --state state) == *"compilers took turns"*"were rewound"* ]]
	highwater replay --check trace
}

@test "new compilers wait at their start, and a program that only has such a name does not" {
	project 8 40
	cp "$(command -v hog)" other
	ln -s other cc1
	guard_cgroup 110
	resident build "${NOBODY[@]}" make -s -j5 -C p
	build=$pid
	await logged 'have to take turns'
	resident elsewhere ./cc1 exit 3
	ends_with 3
	pid=$build
	ends_with 0
	await logged 'no longer have to take turns.* [1-9][0-9]* held at their start'
	dismiss
	same_objects
}

@test "a compiler that cannot be rewound is paused" {
	cp "$(command -v hog)" cc1
	guard_cgroup 120
	# The lone dash says that it reads its stdin.
	resident build sh -c 'for _ in 1 2; do ./cc1 say -quiet say - ramp 70 1 sleep 3000 mark ended & done; wait'
	ends_with 0
	has_lines 2 ended
	await logged 'no longer have to take turns.* 0 rewound.* [12] paused'
	(($(count_logged '^stopped') == 0))
}

@test "a compiler that does not fit alone is stopped, and the others finish" {
	project 3 30
	hungry_c big 400 >p/big.c
	guard_cgroup 110
	resident build "${NOBODY[@]}" make -k -s -j -C p 2>/dev/null
	ends_with 2
	dismiss
	(($(count_logged '^stopped cc1 ') == 1 && $(count_logged '^stopped') == 1))
	[[ -e p/f1.o && -e p/f2.o && -e p/f3.o && ! -e p/big.o ]]
}

@test "if the daemon is killed, what it holds runs on" {
	project 6 40
	guard_cgroup 110
	resident build "${NOBODY[@]}" make -s -j -C p
	await grep -q '"rewinds"' trace
	await eval 'highwater status | grep -q "waits for its turn"'
	echo max >"$GROUP/memory.max"
	kill -KILL "$runner"
	ends_with 0
	same_objects
}

@test "requeue = false turns it off, and a runner's build is left to the runner" {
	project 6 40
	printf '[daemon]\nrequeue = false\n' >conf
	guard_cgroup 110 --config conf
	resident build make -s -j -C p 2>/dev/null
	await logged '^stopped'
	dismiss
	run ! logged 'take turns'
	await gone "$pid"

	guard --cgroup "$GROUP" --reserve 64M
	resident build highwater build --quiet --sensor poll --reserve 1M -j 6 -- make -B -s -j -C p
	ends_with 0
	dismiss
	run ! logged 'take turns'
}
