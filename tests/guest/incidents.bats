#!/usr/bin/env bats
# bats file_tags=slow
# Ordinary incidents, with highwaterd guarding the host. Each must cost only its culprit.
# With KEEP_TRACES set, each test prints its trace, for tools/test/record-daemon-traces.
# shellcheck disable=SC2154,SC2016

load daemon

CONTAINER=docker-$(printf '%064x' 3735928559 | rev).scope

beside_an_idle_service() {
	new_slice
	unit idle.service
	settled idle.service idle touch 130
	guard_host 90 "$@"
}

@test "a service that fills sockets goes" {
	beside_an_idle_service
	unit chat.service
	resident chat.service leak unix 600 40000 chat
	only_stopped sockets 'chat .*sockets or pipes'
}

@test "a shell loop that writes small files to tmpfs is stopped" {
	beside_an_idle_service
	unit loop.service
	resident loop.service sh -c 'i=0; while dd if=/dev/zero of="$0/$((i += 1))" bs=1M count=4 status=none; do :; done' "$SHM"
	await gone "$pid"
	only_stopped tmpfs-loop '(sh|service .*/loop.service)'
}

@test "a session that starts 150 small children loses them" {
	beside_an_idle_service
	unit session-1.scope
	settled session-1.scope editor touch 10
	resident session-1.scope sh -c 'for i in $(seq 150); do hog name child touch 2 hang & done; wait'
	only_stopped swarm 'child .* with [0-9]{2,} related processes'
	all_awake editor
}

@test "a container with a cgroup for each worker goes, and is named by its id" {
	beside_an_idle_service
	unit "$CONTAINER"
	echo +memory >"$GROUP/$CONTAINER/cgroup.subtree_control"
	for ((i = 0; i < 40 && $(count_logged stopped) == 0; i++)); do
		resident "$CONTAINER/worker-$i" hog touch 8 mark "worker-$i" hang
		await eval "[[ -s worker-$i ]] || gone $pid"
	done
	only_stopped container 'docker container feebdaed0000:'
}

@test "after a restart the daemon stops a slow leaker, and none of three backups" {
	new_slice
	unit leaker.service
	unit backup.service
	resident leaker.service hog name leaker touch 200 mark leaker ramp 100 4000
	await test -s leaker
	guard_host 70
	reserve=$(grep -oP 'acting at \K\d+' log)M
	await leak_is_seen
	dismiss

	guard --reserve "$reserve"
	for _ in 1 2 3; do
		resident backup.service hog ramp 75 10
		ends_with 0
	done
	all_gone leaker
	only_stopped leaker 'leaker .*steady growth'
}

leak_is_seen() {
	highwater status --json | jq -e '.daemons[0].units[] | select(.name | endswith("/leaker.service")) | .growth_bytes_per_hour > 0' >/dev/null
}

@test "a cron job with four growers goes, and cron lives" {
	beside_an_idle_service
	unit cron.service
	cp /bin/dash cron
	resident cron.service ./cron -c 'sh -c "for i in 1 2 3 4; do hog ramp 200 20 & done; wait"; hog mark next hang; true'
	await test -s next
	only_stopped cron 'hog .* with 4 related processes.* parent cron .* was left'
	awake "$pid"
}

@test "a pool's worker goes alone and the log names its parent, or by a setting the whole service goes" {
	printf '[unit whole]\nstop_whole = yes\n' >conf
	beside_an_idle_service --config conf
	unit pool.service
	resident pool.service sh -c 'hog name worker touch 600; hog mark left hang; true'
	await test -s left
	only_stopped pool "worker .*parent sh \(pid $pid\) was left running.*stop_whole"

	guard_host 90 --config conf
	unit whole.service
	resident whole.service sh -c 'hog name worker touch 600; hog hang; true'
	only_stopped pool-whole 'service .*/whole.service'
	is_empty "$GROUP/whole.service"
}

@test "memory.oom.group, systemd's preference and a section are honoured" {
	printf '[cgroup */kept.service]\nstop = never\n' >conf
	new_slice
	for name in kept omitted grouped; do
		unit "$name.service"
	done
	python3 -c 'import os, sys; os.setxattr(sys.argv[1], "user.oomd_omit", b"1")' "$GROUP/omitted.service"
	echo 1 >"$GROUP/grouped.service/memory.oom.group"
	settled grouped.service sibling touch 1
	guard_host 60 --config conf

	settled kept.service kept touch 90
	await logged 'stopping nothing.* kept .*protected'
	settled omitted.service omitted touch 130
	await logged 'stopping nothing.* omitted .*protected'
	resident grouped.service hog touch 600
	only_stopped preferences 'service .*/grouped.service'
	all_gone sibling
	all_awake kept omitted
}

@test "without the memory controller, pipes are blamed by the process tree" {
	new_slice
	settled . idle touch 130
	guard_host 90
	resident . leak pipe 600 40000 piper
	only_stopped pipes piper
}

@test "starting on a host that is tight but steady stops nothing, whatever the history file holds" {
	new_slice
	settled . idle touch 130
	mkdir state
	head -c 5000 /dev/urandom >state/history
	for _ in 1 2; do
		guard_host -100
		await logged 'stopping nothing'
		cat log >>logs
		resident . hog touch 2
		ends_with 0
		dismiss
		(($(count_logged 'stopped') == 0))
	done
	all_awake idle
	[[ $(grep -c 'history is damaged' logs) == 1 ]]
}
