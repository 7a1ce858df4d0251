#!/usr/bin/env bats
# bats file_tags=slow,poll,serial
# Memory that a job holds outside its anonymous and shmem RSS: shmem that it has filled through a
# mapping that is gone, and files that it has locked.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031,SC2034

load helpers

# each_way COMMAND...: with $WAY as the flags for cgroups. Only a guest has them.
each_way() {
	for WAY in --cgroups=off ${IN_GUEST:+--cgroups=on}; do
		with_each_sensor "$@"
		cd "$WORK" && rm -rf bpf poll
	done
}

# is_stopped COMMAND...: it holds more than 40 MiB, and then hangs
is_stopped() {
	echo "$SENSOR $WAY $*"
	hw exec "$WAY" --mem 40M -- "$@"
	[[ $status == 137 && $stderr == *"past its cap of 40 MiB"* ]]
}

# holds MIB COMMAND...: it is measured at about that size, and left alone. It awaits the file finish.
holds() {
	echo "$SENSOR $WAY $*"
	start exec "$WAY" --mem "$(($1 * 3 / 2))M" -- "${@:2}"
	await test -s ready
	await eval "grep -s '\"saw\":\"usage\".*}' trace | jq -es 'any(.usage_bytes > $(($1 - 4)) * $MIB)' >/dev/null"
	await_polls 3
	touch finish
	finish
	((status == 0))
	trace_has "all(.saw != \"usage\" or (.usage_bytes // 0 | mib) < $1 + 10)"
}

@test "a memfd that is filled through windows counts" {
	each_way is_stopped unmapped memfd windows 60 hog hang
}

@test "shared anonymous memory that short-lived workers fill counts" {
	each_way is_stopped unmapped anonymous workers 60 hog hang
}

@test "a System V segment, a closed memfd and a file in /dev/shm count, however they are filled" {
	each_way is_stopped unmapped sysv windows 60 hog hang
	each_way is_stopped unmapped sysv workers 60 hog hang
	each_way is_stopped unmapped memfd workers 60 hog hang
	each_way is_stopped unmapped "$SHM/file" windows 60 hog hang
	each_way is_stopped unmapped "$SHM/file" workers 60 hog hang
}

@test "shmem of several kinds adds up, and each page counts once" {
	each_way holds 60 unmapped sysv workers 20 unmapped anonymous workers 20 unmapped memfd windows 20 hog mark ready await finish
}

@test "a job's shmem still counts when more than that is freed elsewhere" {
	hog write "$SHM/file" 100
	start exec --cgroups off --mem 40M -- unmapped anonymous workers 25 sh -c "rm $SHM/file; hog sleep 300 memfd 25 hang"
	finish
	logged 'past its cap of 40 MiB'
}

@test "after root is given up, shared anonymous memory still counts" {
	share_programs
	cp "$ROOT/build/workloads/unmapped" bin
	hw exec --user nobody --cgroups off --mem 40M -- unmapped anonymous workers 60 hog hang
	[[ $status == 137 && $stderr == *"past its cap of 40 MiB"* ]]
}

@test "without root, a memfd, a segment and a file in /dev/shm that are filled through mappings count" {
	share_programs
	cp "$ROOT/build/workloads/unmapped" bin
	chmod 777 "$SHM"
	for how in 'memfd windows' 'sysv workers' "$SHM/file workers"; do
		# shellcheck disable=SC2086
		run timeout "$PATIENCE_S" "${UNPRIVILEGED[@]}" highwater exec --mem 40M -- unmapped $how 60 hog hang
		((status == 137))
	done
}

@test "a job is not charged for shmem that it maps and another program has filled before" {
	hog write "$SHM/file" 60
	start exec --cgroups off --mem 40M -- unmapped "$SHM/file" workers 60 hog mark ready await finish
	await test -s ready
	unmapped anonymous workers 60 hog mark filled await finish 3>&- &
	helper=$!
	await test -s filled
	await_polls 3
	touch finish
	finish
	((status == 0))
}

@test "locked file pages count, whoever has read them first" {
	hog write "$WORK/cached" 60
	each_way is_stopped hog lockfile "$WORK/cached" hang
	each_way is_stopped hog mapfile "$WORK/cached" sleep 300 lock hang
	each_way is_stopped hog write own 60 lockfile own hang
}

@test "a file that several processes lock counts once, and one that is only mapped not at all" {
	hog write "$WORK/locked" 30 write "$WORK/mapped" 60
	each_way holds 60 hog mapfile "$WORK/mapped" mlock 15 shared 15 lock fork 3 read lockfile "$WORK/locked" mark ready await finish
}
