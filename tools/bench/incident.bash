# shellcheck shell=bash disable=SC2016,SC2154,SC2094
# One random incident for daemon-incidents. It really exhausts memory, so it runs only in a guest.
# The culprit's processes hold descriptor 9 open, and no others do. Its end shows that they have gone.

SLICE=/sys/fs/cgroup/work.slice
FILES=/run/files

incident_prepare() {
	mkdir -p $SLICE $FILES
	echo +memory >$SLICE/cgroup.subtree_control
	mount -t tmpfs -o size=1G none $FILES
	busybox ip link set lo up
	# Long per-CPU free lists would make earlyoom act too early, and TCP would limit itself.
	sysctl -q vm.percpu_pagelist_high_fraction=1000000 net.ipv4.tcp_mem='1000000 1000000 1000000'
	echo madvise >/sys/kernel/mm/transparent_hugepage/enabled
	cp /bin/dash cron
	cp /bin/dash tini
	mkfifo alive never
	exec 7<>never
}

# nap SECONDS: without starting a process, which could take long while memory is short
nap() {
	read -rt "$1" -u 7
}

# draw VARIABLE CHOICE...
draw() {
	state=$(((state ^ state >> 15) * 1103515245 + 12345 & 0x7fffffff))
	printf -v "$1" %s "${*:2 + state / 256 % ($# - 1):1}"
}

# launch CGROUP COMMAND...: in the background, as $!
launch() {
	[[ -d $SLICE/$1 ]] || mkdir -p "$SLICE/$1"
	(echo 0 >/proc/self/oom_score_adj && echo 0 >"$SLICE/$1/cgroup.procs" && cd $FILES && exec "${@:2}") &
}

bystander() {
	launch "$@" 9>&-
	bystanders+=($!)
}

read_figure() {
	local key

	while read -r key figure _; do
		[[ $key != "$1" ]] || return 0
	done <"$2"
	return 1
}

# The idle database takes what is left, so that the culprit has gap_mib to go to a tenth of the memory.
start_bystanders() {
	local total_kib

	bystander small.service choom -n "$adj" -- hog touch 2 hang
	case $habit in
	churn) bystander busy.service hog touch 4 cycle "$burst_mib" 30 ;;
	backup) bystander backup.service hog sleep "$((rate_kib < 1024 ? 22000 : 0))" cycle "$burst_mib" 700 ;;
	cache) bystander cache.service leak memfd "$burst_mib" 16000 ;;
	quiet) burst_mib=0 ;;
	esac

	read_figure MemTotal: /proc/meminfo
	total_kib=$figure
	db_mib=$(((available_kib - total_kib / 10) / 1024 - gap_mib - burst_mib - 6 - heap_mib))
	rm -f $FILES/ready
	bystander db.service hog populate "$((db_mib > 8 ? db_mib : 8))" mark ready hang
	until [[ -s $FILES/ready ]]; do nap 0.05; done
}

start_culprit() {
	local grow="leak $kind 1000" container pause

	container=docker-$(printf %064x "$1").scope
	printf -v pause %d.%03d $((2048 / rate_kib)) $((2048000 / rate_kib % 1000))
	case $place in
	service) launch app.service sh -c "hog populate $((heap_mib + 1)) hang 9>&- & exec $grow $rate_kib" ;;
	workers) launch app.service sh -c "for i in 1 2 3 4; do $grow $((rate_kib / 4)) & done; exec 9>&-; wait" ;;
	pool)
		launch app.service sh -c "$grow $rate_kib & exec hog touch 2 hang 9>&-"
		bystanders+=($!)
		;;
	cron)
		launch cron.service "$PWD/cron" -c "sh -c '$grow $((rate_kib / 2)) & $grow $((rate_kib / 2)); wait' & exec 9>&- <$PWD/never; read _"
		bystanders+=($!)
		;;
	init)
		launch "$container" "$PWD/tini" -c "$grow $rate_kib & exec 9>&- <$PWD/never; read _"
		bystanders+=($!)
		;;
	session)
		bystander session-1.scope hog touch 3 hang
		launch session-1.scope sh -c "exec $grow $rate_kib"
		;;
	swarm)
		bystander session-1.scope hog touch 3 hang
		launch session-1.scope sh -c "while :; do leak $kind 2 0 & sleep $pause; done"
		;;
	container)
		mkdir "$SLICE/$container"
		echo +memory >"$SLICE/$container/cgroup.subtree_control"
		launch "$container/main" sh -c "while i=\$((i + 1)) && mkdir \$0/\$i; do
			(echo 0 >\$0/\$i/cgroup.procs && exec leak $kind 2 0) & sleep $pause; done" "$SLICE/$container"
		;;
	loop) launch app.service sh -c "while i=\$((i + 1)); do dd if=/dev/zero of=\$i bs=1M count=2; sleep $pause; done" ;;
	esac
}

draw_incident() {
	state=$(($1 * 2654435761 % 2147483648))
	draw kind heap heap heap memfd file pipe unix tcp
	draw place service workers pool cron init session swarm container loop
	draw rate_kib 768 8000 8000 16000 16000 16000 32000 32000 32000 32000 64000 64000 64000 64000 1000000 1000000 1000000 1000000 1000000 1000000
	draw gap_mib 20 25 30 35 40
	draw habit quiet churn backup cache
	draw burst_mib 4 6 8 10 12
	draw adj 0 0 300
	draw has_swap no no no yes
	heap_mib=0
	[[ $place != loop ]] || kind='file'
	# A slow leak is a service that is large already.
	((rate_kib > 1024)) || place=service heap_mib=20 gap_mib=14 has_swap=no
}

clean_up() {
	local folder folders=()

	echo 1 >$SLICE/cgroup.kill
	until read_figure populated $SLICE/cgroup.events && ((figure == 0)); do nap 0.05; done
	for folder in "$SLICE"/*/*/ "$SLICE"/*/; do
		[[ ! -d $folder ]] || folders+=("$folder")
	done
	rmdir "${folders[@]}"
	rm -f $FILES/*
}

# Closed TCP sockets can hold their data for a while. Sets available_kib once half the memory is back.
await_memory() {
	local total_kib

	read_figure MemTotal: /proc/meminfo
	total_kib=$figure
	until read_figure MemAvailable: /proc/meminfo && ((figure > total_kib / 2)); do nap 0.2; done
	available_kib=$figure
}

count_lost() {
	local pid stat

	lost=0
	for pid in "${bystanders[@]}"; do
		read -r stat <"/proc/$pid/stat" && [[ $stat != *') Z '* ]] || lost=$((lost + 1))
	done
}

# incident_play SEED: until the culprit has gone, a bystander is lost, or the kernel has killed
# anything. A culprit that is still there after 40 s, plus its time to take 64 MiB, has won.
incident_play() {
	local bystanders=() began=$SECONDS ended=no kills_before

	draw_incident "$1"
	if [[ $has_swap == yes ]]; then swapon /dev/vdb; else swapoff /dev/vdb; fi
	await_memory
	read_figure oom_kill /proc/vmstat
	kills_before=$figure oom_kills=0 lost=0

	start_bystanders
	exec 9<>alive 8<alive
	start_culprit "$1"
	exec 9>&-
	while [[ $ended == no ]] && ((lost + oom_kills == 0 && SECONDS < began + 40 + 65536 / rate_kib)); do
		read -rt 0.2 -u 8
		(($? > 128)) || { ended=yes && nap 0.3; }
		# The read itself can fail for lack of memory.
		read_figure oom_kill /proc/vmstat && oom_kills=$((figure - kills_before))
		count_lost
	done
	exec 8<&-

	((oom_kills == 0)) || nap 0.3
	count_lost
	clean_up
	echo "seed $1 lost $lost oom_kills $oom_kills ended $ended: $kind at $rate_kib KiB/s in $place, gap $gap_mib, db $db_mib, $habit $burst_mib, swap $has_swap, $((SECONDS - began)) s"
}
