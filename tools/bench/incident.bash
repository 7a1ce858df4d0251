# shellcheck shell=bash disable=SC2016,SC2154,SC2094
# One random incident for daemon-incidents. It really exhausts memory, so it runs only in a guest.
# The culprit's processes hold descriptor 9 open, and no others do. Its end shows that they have gone.

# shellcheck source=tools/bench/incident-stories.bash
. "$here/incident-stories.bash"

SLICE=/sys/fs/cgroup/work.slice
FILES=/run/files

incident_prepare() {
	mkdir -p $SLICE $FILES
	echo +memory +pids >$SLICE/cgroup.subtree_control
	mount -t tmpfs -o size=1G none $FILES
	busybox ip link set lo up
	# Long per-CPU free lists would make earlyoom act too early, and TCP would limit itself.
	sysctl -q vm.percpu_pagelist_high_fraction=1000000 net.ipv4.tcp_mem='1000000 1000000 1000000'
	sysctl -q kernel.threads-max=100000
	ulimit -u unlimited
	echo madvise >/sys/kernel/mm/transparent_hugepage/enabled
	cp /bin/dash cron
	cp /bin/dash tini
	mkfifo alive never
	exec 7<>never
	read_figure MemTotal: /proc/meminfo
	total_mib=$((figure / 1024))
	# Sizes and rates are given for the small guest.
	scale=$((total_mib > 512 ? 4 : 1))
	prepare_services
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

# What is launched from here on is the culprit, unless it is a bystander.
begin_culprit() {
	exec 9<>alive 8<alive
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

# room_mib: prints what is available above a tenth of the memory, which is every guard's line
room_mib() {
	read_figure MemAvailable: /proc/meminfo
	echo $((figure / 1024 - total_mib / 10))
}

# settle LAUNCHER CGROUP STEP...: starts a hog, and waits until it has done its steps or has gone
settle() {
	rm -f $FILES/ready
	"$1" "$2" hog "${@:3}" mark ready hang
	until [[ -s $FILES/ready || ! -e /proc/$! ]]; do nap 0.05; done
}

# start_database MIB: an idle one, which leaves that much room
start_database() {
	db_mib=$(($(room_mib) - $1))
	case $database:$((db_mib > 48)) in
	redis:1) start_redis bystander && fill_redis $((db_mib - 8)) ;;
	postgresql:1) start_postgresql $((db_mib - 24)) && warm_postgresql $((db_mib - 26)) ;;
	*) settle bystander db.service populate $((db_mib > 8 ? db_mib : 8)) ;;
	esac
}

start_neighbours() {
	bystander small.service choom -n "$adj" -- hog touch 2 hang
	case $habit in
	churn) bystander busy.service hog touch 4 cycle "$burst_mib" 30 ;;
	backup) bystander backup.service hog sleep "$((is_slow ? 22000 : 0))" cycle "$burst_mib" 700 ;;
	cache) bystander cache.service leak memfd "$burst_mib" 16000 ;;
	esac
}

start_culprit() {
	local grow="leak $kind 3000" app=app-$seed.service container pause

	container=docker-$(printf %064x "$seed").scope
	printf -v pause %d.%03d $((2048 / rate_kib)) $((2048000 / rate_kib % 1000))
	case $place in
	service) launch "$app" sh -c "hog populate $((heap_mib + 1)) hang 9>&- & exec $grow $rate_kib" ;;
	workers) launch "$app" sh -c "for i in 1 2 3 4; do $grow $((rate_kib / 4)) & done; exec 9>&-; wait" ;;
	pool)
		launch "$app" sh -c "$grow $rate_kib & exec hog touch 2 hang 9>&-"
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
	loop) launch "$app" sh -c "while i=\$((i + 1)); do dd if=/dev/zero of=\$i bs=1M count=2; sleep $pause; done" ;;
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
	draw story runaway runaway runaway runaway runaway runaway runaway runaway runaway largest largest largest \
		flood query snapshot pod holder bomb calm calm calm calm
	draw calm throttled zram_shift disk_shift warming restart
	draw database hog hog hog redis postgresql
	draw rare_kind '' '' '' '' '' '' locked tables threads deleted noise
	draw swap disk zram
	kind=${rare_kind:-$kind} heap_mib=0
	[[ $has_swap == yes ]] || swap=no
	[[ $story != calm ]] || story=$calm
	eval "${INCIDENT:-}"

	[[ $place != loop ]] || kind='file'
	[[ $habit != quiet ]] || burst_mib=0
	is_slow=$((rate_kib < 1024))
	# A slow leak is a service that is large already.
	((!is_slow)) || place=service heap_mib=20 gap_mib=14 swap=no
	((heap_mib *= scale, gap_mib *= scale, burst_mib *= scale, rate_kib *= scale))
}

# use_swap no|disk|zram
use_swap() {
	swapoff -a
	case $1 in
	disk) swapon /dev/vdb ;;
	zram)
		echo 1 >/sys/block/zram0/reset
		echo "$((48 * scale))M" >/sys/block/zram0/disksize
		mkswap -q /dev/zram0 && swapon /dev/zram0
		;;
	esac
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
	echo 0 | tee /proc/sys/vm/nr_hugepages >$SLICE/memory.min
}

# Closed TCP sockets can hold their data for a while.
await_memory() {
	until read_figure MemAvailable: /proc/meminfo && ((figure / 1024 > total_mib / 2)); do nap 0.2; done
}

count_lost() {
	local pid stat

	lost=0
	for pid in "${bystanders[@]}"; do
		read -r stat <"/proc/$pid/stat" && [[ $stat != *') Z '* ]] || lost=$((lost + 1))
	done
}

# The time runs from the last 4 MiB that went, so that a slow emulator does not end the incident early.
renew_deadline() {
	local left_kib

	read_figure MemAvailable: /proc/meminfo && left_kib=$figure && read_figure SwapFree: /proc/meminfo || return 0
	((left_kib + figure > lowest_kib - 4096)) || lowest_kib=$((left_kib + figure)) deadline=$((SECONDS + 40))
}

# incident_play SEED: until the culprit has gone, a bystander is lost, or the kernel has killed
# anything. A culprit that is still there 40 s after memory has stopped falling has won.
incident_play() {
	local seed=$1 bystanders=() began=$SECONDS is_calm=no db_mib=0 lowest_kib=$((1 << 40)) kills_before deadline details

	draw_incident "$seed"
	await_memory
	read_figure oom_kill /proc/vmstat
	kills_before=$figure oom_kills=0 lost=0 ended=no

	"story_$story"
	exec 9>&-
	deadline=$((SECONDS + 40))
	while [[ $ended == no ]] && ((lost + oom_kills == 0 && SECONDS < deadline)); do
		read -rt 0.2 -u 8
		(($? > 128)) || { ended=yes && nap 0.3; }
		# The read itself can fail for lack of memory.
		read_figure oom_kill /proc/vmstat && oom_kills=$((figure - kills_before))
		count_lost
		renew_deadline
	done
	exec 8<&-

	((oom_kills == 0)) || nap 0.3
	count_lost
	clean_up
	echo "seed $seed lost $lost oom_kills $oom_kills ended $ended calm $is_calm: $story${details:+, $details}, host $total_mib, $((SECONDS - began)) s"
}
