#!/usr/bin/env bats
# bats file_tags=small
# highwaterd with its default settings among real services, on a host of 512 MiB.
# With KEEP_TRACES set, each test that ends in a stop prints its trace.
# shellcheck disable=SC2154,SC2016,SC2034

load daemon

CONTAINER=docker-$(printf '%064x' 3735928559 | rev).scope

# idle_until MIB: an idle database takes all but that much, and what the daemon will need
idle_until() {
	unit db.service
	settled db.service idle populate "$(($(available_mib) - $1 - 24))"
}

# victim JQ-CONDITION: holds for the only incident
victim() {
	await test -s state/incidents.jsonl
	highwater incidents --state state
	highwater incidents --state state --json | jq -e ".incidents | length == 1 and (.[0] | $1)"
}

frees_what_it_says() {
	victim '(.victim.usage_bytes - .freed_bytes | fabs) < .freed_bytes / 5'
}

# has_halted UNIT: it has many processes, and none of them can run
has_halted() {
	local pids

	pids=$(paste -sd, "$GROUP/$1/cgroup.procs")
	[[ $pids == *,*,*,* ]] && ! ps -o stat= -p "$pids" | grep -q '^[RD]'
}

nothing_is_lost() {
	dismiss
	(($(count_logged '^stopped') == 0 && $(oom_kills) == kills))
}

@test "a job that its own memory.high throttles costs the database nothing" {
	new_slice
	idle_until 38
	unit job.service
	echo 2M >"$GROUP/job.service/memory.high"
	guard --reserve 12M
	resident job.service hog touch 8 hang
	await logged 'stopping nothing.*job.service .*its own limit'
	nothing_is_lost
}

@test "a fork bomb in a session goes, and the idle database stays" {
	new_slice
	idle_until 110
	echo +pids | tee "$CGROUP/cgroup.subtree_control" "$GROUP/cgroup.subtree_control"
	unit session-1.scope
	echo 1500 >"$GROUP/session-1.scope/pids.max"
	settled session-1.scope editor touch 1
	guard
	resident session-1.scope bash -c 'bomb() { bomb | bomb & sleep 600; }; bomb' 2>/dev/null
	await logged 'has gone after'
	await eval '(($(wc -l <"$GROUP/session-1.scope/cgroup.procs") == 1))'
	dismiss
	(($(oom_kills) == kills))
	all_awake idle editor
	run ! logged 'the cause is highwaterd'
}

@test "the brake alone halts a fork bomb, while the daemon gets no CPU" {
	new_slice
	idle_until 110
	unit session-1.scope
	guard
	# Or the brake would hold this shell too.
	echo -1000 >/proc/self/oom_score_adj
	kill -STOP "$runner"
	resident session-1.scope choom -n 0 -- bash -c 'bomb() { bomb | bomb & sleep 600; }; bomb' 2>/dev/null
	await has_halted session-1.scope
	kill -CONT "$runner"
	await is_empty "$GROUP/session-1.scope"
	dismiss
	(($(oom_kills) == kills))
	all_awake idle
}

@test "a victim may run many commands in turn to clean up" {
	new_slice
	idle_until 110
	unit job.service
	guard --grace 300s
	resident job.service bash -c 'trap "for _ in {1..100}; do /bin/true; done; touch tidy; exit" TERM
		for n in {1..50}; do hog touch 4 mark "$n" hang & until [[ -s $n ]]; do :; done; done; wait'
	await logged 'has gone after'
	[[ -e tidy ]]
}

@test "locked files, page tables and thread stacks cost their owner, and the log says which they are" {
	new_slice
	idle_until 110
	while read -r kind words; do
		unit "$kind.service"
		rm -rf state
		guard
		resident "$kind.service" leak "$kind" 600 30000 "$kind"
		only_stopped "$kind" "$kind .*$words"
		frees_what_it_says
	done <<-'END'
		locked locked files
		tables page tables
		threads thread stacks
	END
}

@test "the holder of another service's deleted logs goes, and their writer stays" {
	new_slice
	idle_until 170
	unit shipper.service
	unit app.service
	mkfifo written opened
	guard
	resident shipper.service bash -c 'echo -n shipper >/proc/$$/comm
		while read -r log; do exec {fd}<"$log"; echo; done <>written 1<>opened'
	resident app.service bash -c 'while dd if=/dev/zero of="$0/log" bs=1M count=8 status=none; do
		echo "$0/log" >&4; read -r _ <&5; rm "$0/log"; done 4<>written 5<>opened' "$SHM"
	only_stopped deleted 'shipper .*deleted files'
	awake "$pid"
	frees_what_it_says
}

# pod CLASS NAME OOM-SCORE-ADJ STEP...: a hog in a pod's container, laid out as kubelet does
pod() {
	local path=kubepods.slice/${1:+kubepods-$1.slice/}kubepods-${1:+$1-}pod$2.slice

	[[ -d $GROUP/kubepods.slice ]] || unit kubepods.slice
	[[ -z $1 ]] || unit "${path%/*}"
	unit "$path"
	unit "$path/$2.scope"
	container=$path/$2.scope
	resident "$container" choom -n "$3" -- hog name "$2" "${@:4}" mark "$2" hang
}

@test "a BestEffort pod pays for a Guaranteed one that grows within its memory.min" {
	new_slice
	pod besteffort spare 1000 populate 200
	await test -s spare
	guard
	pod '' sure -997 await go ramp 260 10
	while [[ $container != . ]]; do
		echo 300M >"$GROUP/$container/memory.min"
		container=$(dirname "$container")
	done
	echo 300M >"$GROUP/memory.min"
	touch go
	await test -s sure
	only_stopped guaranteed '.*spare'
	victim '.decided_by == "reservation" and (.runners_up[] | select(.process == "sure") | .reserved_bytes > 100e6)'
}

@test "a BestEffort pod pays for a Burstable one that grows within its request" {
	new_slice
	pod besteffort spare 1000 populate 200
	await test -s spare
	guard
	pod burstable asked 350 ramp 260 10
	await test -s asked
	only_stopped burstable '.*spare'
}

zram_on() {
	echo 1 >/sys/block/zram0/reset
	echo 470M >/sys/block/zram0/disksize
	mkswap -q /dev/zram0
	swapon /dev/zram0
}

@test "zram takes an idle program for a new one, but does not hide a runaway that it cannot compress" {
	new_slice
	zram_on
	unit old.service
	unit new.service
	settled old.service idle populate 260
	guard
	settled new.service new touch 190
	(($(count_logged '^stopped') == 0 && $(awk '/zram/ { print $4 }' /proc/swaps) > 10000))

	unit app.service
	resident app.service leak noise 2000 0 noise
	only_stopped zram noise
	all_awake new
}

redis() {
	redis-cli -s "$WORK/redis.socket" "$@"
}

@test "Redis loses the fork of its snapshot, and not its server" {
	export LD_LIBRARY_PATH=$ROOT/build/unpacked/redis/usr/lib/x86_64-linux-gnu
	PATH=$ROOT/build/unpacked/redis/usr/bin:$PATH
	new_slice
	unit redis.service
	guard
	resident redis.service redis-server --port 0 --unixsocket "$WORK/redis.socket" --save '' \
		--enable-debug-command yes --rdb-key-save-delay 100000
	await redis ping
	redis debug populate 3700 key 60000
	redis bgsave
	redis eval 'local v = string.rep("x", 60000) for i = 0, 3699 do redis.call("set", "key:" .. i, v) end' 0
	only_stopped redis "redis.* parent redis-server \(pid $pid\) was left"
	[[ $(redis dbsize) == 3700 ]]
	frees_what_it_says
}

@test "PostgreSQL warms shared buffers that fit, and only the leak beside it goes" {
	new_slice
	unit postgresql.service
	unit app.service
	start_postgresql 280
	psql -qc 'create extension pg_prewarm; create table t (a int)'
	# A page of zeros is a valid empty one, so the table need not be filled.
	truncate -s 270M "data/$(psql -Atc "select pg_relation_filepath('t')")"
	idle_until 315
	guard
	resident app.service leak heap 600 4000 leaker
	await eval '(($(rss_mib "$pid") > 30))'
	psql -c "select pg_prewarm('t')"
	only_stopped postgresql leaker
	run ! logged '[Dd]elete'
}

@test "a server that takes and frees memory for each request is not parked, nor is a unit that must not be" {
	printf '[unit realtime]\npause = never\n' >conf
	new_slice
	idle_until 110
	for name in api realtime other app; do
		unit "$name.service"
	done
	guard --config conf --grace 1h --metrics "$WORK/metrics"
	resident api.service hog name api touch 6 free mark api cycle 6 5
	resident realtime.service hog name realtime await first touch 9 free mark realtime hang
	resident other.service hog name other await second touch 9 mark other hang
	other=$pid
	await test -s api
	resident app.service hog name runaway on-term mark asked await leave exit 0 end ramp 600 20
	await test -s asked

	touch first
	await test -s realtime
	touch second
	await parked "$other"
	touch leave
	await test -s other
	await grep -qE '^highwater_paused_seconds_total.* [0-9.]*[1-9]' metrics
	dismiss
	(($(count_logged '^paused (api|realtime)') == 0))
	victim '.paused | map(select(.process == "other")) | length == 1 and .[0].duration_ms > 0'
}

@test "a service that restarts gets its usual size back from the job that took it" {
	new_slice
	unit app.service
	unit session-1.scope
	settled app.service app touch 45
	service=$pid
	idle_until 54
	guard --metrics "$WORK/metrics"
	await eval 'awk "/^highwater_uptime_seconds/ { exit \$2 < 15 }" metrics'

	kill "$service"
	await gone "$service"
	rm app
	rmdir "$GROUP/app.service"
	settled session-1.scope job touch 44
	unit app.service
	settled app.service app touch 45
	dismiss
	all_awake app idle
	(($(count_logged '^stopped') == $(count_logged '^stopped job') && $(oom_kills) == kills))
}

@test "a container's main process ends with a failure, though it would exit with 0 at SIGTERM" {
	new_slice
	idle_until 110
	unit "$CONTAINER"
	guard
	resident "$CONTAINER" hog name main on-term exit 0 end ramp 600 20
	ends_with 137
	only_stopped main-process 'main .*gets SIGKILL'
}

@test "a leak that squeezes a service's file cache is warned of, with both names" {
	new_slice
	unit files.service
	unit app.service
	dd if=/dev/zero of=large bs=1M count=150 oflag=direct status=none
	guard --on-warning 'echo "$HIGHWATER_MESSAGE" >>warnings'
	resident files.service sh -c 'while cat large; do :; done'
	settled app.service app ramp "$(($(available_mib) - 85))" 10
	await test -s warnings
	grep -E 'app.service has grown .*files.service' warnings
	highwater status | grep -E '^warning: .*app.service .*files.service'
	nothing_is_lost
}
