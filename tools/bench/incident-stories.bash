# shellcheck shell=bash disable=SC2016,SC2154,SC2034,SC2086
# The stories of incident.bash. Each sets up its bystanders, calls begin_culprit, and starts what has
# to go. In a calm story the host copes by itself, and the "culprit" only waits for the story's end.

AS_NOBODY=(setpriv --reuid nobody --regid nogroup --clear-groups)
export PGHOST=/tmp PGUSER=nobody PGDATABASE=postgres

prepare_services() {
	local redis=$root/build/unpacked/redis/usr

	# Nobody may be unable to reach the checkout.
	mount --bind "$root/build/unpacked/postgresql/usr" /mnt
	export LD_LIBRARY_PATH=/mnt/lib/x86_64-linux-gnu:$redis/lib/x86_64-linux-gnu
	PATH=$(echo /mnt/lib/postgresql/*/bin):$redis/bin:$PATH
}

redis() {
	redis-cli -s /tmp/redis.socket "$@" >/dev/null 8<&- 9>&-
}

# start_redis LAUNCHER: its snapshots take long, as on a slow disk
start_redis() {
	"$1" "redis-$seed.service" redis-server --port 0 --unixsocket /tmp/redis.socket --save '' --dir /tmp \
		--enable-debug-command yes --rdb-key-save-delay 100000 --loglevel warning >/dev/null
	await redis ping
}

# fill_redis MIB
fill_redis() {
	redis debug populate $(($1 * 16)) key 60000
}

# start_postgresql SHARED-BUFFERS-MIB: from a copy of a new cluster, so that it has nothing to recover
start_postgresql() {
	if [[ ! -e /tmp/cluster ]]; then
		(cd /tmp && "${AS_NOBODY[@]}" initdb --no-sync --no-locale -A trust --wal-segsize 1 cluster &&
			echo 'create extension pg_prewarm; create table t (a int)' | "${AS_NOBODY[@]}" postgres --single -D cluster postgres) >/dev/null
	fi
	rm -rf /tmp/data /tmp/.s.PGSQL.*
	cp -a /tmp/cluster /tmp/data
	bystander "postgresql-$seed.service" "${AS_NOBODY[@]}" postgres -D /tmp/data -k /tmp -h '' -c "shared_buffers=$1MB" \
		-c fsync=off -c jit=off -c max_connections=10 -c autovacuum=off -c dynamic_shared_memory_type=mmap
	await pg_isready -q
}

# warm_postgresql MIB: a page of zeros is a valid empty one, so the table need not be filled
warm_postgresql() {
	truncate -s "$1M" "/tmp/data/$(psql -Atc "select pg_relation_filepath('t')")"
	psql -qc "select pg_prewarm('t')" >/dev/null
}

# The idle database takes what is left, so that the culprit has gap_mib to go to the line.
begin_beside_database() {
	use_swap "$swap"
	start_database $((gap_mib + burst_mib + 6 + heap_mib))
	start_neighbours
	begin_culprit
	details="gap $gap_mib, $database $db_mib, $habit $burst_mib, swap $swap"
}

story_runaway() {
	begin_beside_database
	start_culprit
	details="$kind at $rate_kib KiB/s in $place, $details"
}

# The culprit is by far the largest process when the memory runs out.
story_largest() {
	draw place service pool session init
	kind=heap heap_mib=0 is_slow=0 database=hog rate_kib=$((rate_kib > 32000 * scale ? rate_kib : 32000 * scale))
	gap_mib=$(($(room_mib) * 3 / 4))
	story_runaway
}

# Redis has no maxmemory, and is given ever more keys.
story_flood() {
	database=hog heap_mib=0 is_slow=0 gap_mib=$(($(room_mib) * 3 / 4))
	begin_beside_database
	start_redis launch
	launch client.service redis-cli -s /tmp/redis.socket debug populate 100000 key 60000 >/dev/null
}

# A query gathers more than there is. The server must live.
story_query() {
	use_swap no
	start_postgresql 16
	database=hog is_slow=0 heap_mib=8
	begin_beside_database
	launch client.service psql -qc "select array_agg(repeat('x', 100000) || i) from generate_series(1, 100000) i"
}

# Redis forks for a snapshot, and then has all its keys rewritten. The server must live.
story_snapshot() {
	use_swap no
	start_redis bystander
	db_mib=$(($(room_mib) * 3 / 4))
	fill_redis $db_mib
	redis bgsave
	begin_culprit
	launch client.service sh -c 'redis-cli -s /tmp/redis.socket eval "$0" 0
		while redis-cli -s /tmp/redis.socket info persistence | grep -q bgsave_in_progress:1; do sleep 0.2; done' \
		"for i = 0, $((db_mib * 16 - 1)) do redis.call('setrange', 'key:' .. i, 0, string.rep('x', 60000)) end" >/dev/null
	details="redis $db_mib"
}

# A pod grows within its memory.min, beside an idle BestEffort pod, which is the one to go.
story_pod() {
	local room

	use_swap no
	room=$(room_mib)
	mkdir $SLICE/kubepods.slice
	echo +memory >$SLICE/kubepods.slice/cgroup.subtree_control
	mkdir $SLICE/kubepods.slice/sure.scope
	echo "${room}M" | tee $SLICE/{,kubepods.slice/{,sure.scope/}}memory.min >/dev/null
	begin_culprit
	settle launch kubepods.slice/spare.scope populate $((room / 2))
	echo 1000 >/proc/$!/oom_score_adj
	bystander kubepods.slice/sure.scope leak heap $((room * 7 / 8)) $((rate_kib > 16000 * scale ? rate_kib : 16000 * scale))
}

# An idle process holds open the logs that another service writes to tmpfs and deletes.
story_holder() {
	is_slow=0 heap_mib=0 gap_mib=$((gap_mib + 10 * scale))
	begin_beside_database
	mkfifo $FILES/{written,opened}
	launch shipper.service bash -c 'while read -r log; do exec {fd}<"$log"; echo; done <>written 1<>opened'
	bystander "app-$seed.service" bash -c 'while dd if=/dev/zero of=log bs=1M count="$0"; do
		echo log >&4; read -r _ <&5; rm log; done 4<>written 5<>opened' $((3 * scale))
}

story_bomb() {
	is_slow=0 heap_mib=0 swap=no gap_mib=$((gap_mib / scale + (scale - 1) * 10))
	begin_beside_database
	bystander session-1.scope hog touch 3 hang
	echo 3000 >$SLICE/session-1.scope/pids.max
	launch session-1.scope bash -c 'bomb() { bomb | bomb; }; bomb'
}

# calm_for SECONDS
calm_for() {
	is_calm=yes
	begin_culprit
	launch timer.service sleep "$1"
}

# A job stalls at its own memory.high, on a steady host that has 8% available.
story_throttled() {
	use_swap no
	start_database $((8 * scale))
	echo $((($(room_mib) + total_mib / 50) / 2)) >/proc/sys/vm/nr_hugepages
	mkdir $SLICE/job.service
	echo 2M >$SLICE/job.service/memory.high
	bystander job.service hog touch 8 hang
	calm_for 20
}

# shift_load SWAP: a new program needs more than is left, and an idle one can be swapped out
shift_load() {
	use_swap "$1"
	start_database $((20 * scale))
	settle bystander new.service touch $((20 * scale + total_mib / 10 + 6 * scale))
	calm_for 1
	details="$database $db_mib"
}

story_zram_shift() {
	shift_load zram
}

story_disk_shift() {
	shift_load disk
}

# PostgreSQL warms shared buffers that reach into the reserve, but fit.
story_warming() {
	use_swap no
	start_postgresql $((64 * scale))
	database=hog
	start_database $((64 * scale - total_mib / 40))
	warm_postgresql $((64 * scale))
	calm_for 1
}

# A service restarts, and a job has taken part of its room meanwhile.
story_restart() {
	use_swap no
	settle launch "app-$seed.service" touch $((24 * scale))
	local service=$!
	start_database $((4 * scale))
	nap 12
	kill "$service"
	await rmdir "$SLICE/app-$seed.service"
	settle bystander session-1.scope touch $(($(room_mib) - 24 * scale + total_mib / 30))
	settle bystander "app-$seed.service" touch $((24 * scale))
	calm_for 1
}
