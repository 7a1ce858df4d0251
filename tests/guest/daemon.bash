# shellcheck shell=bash disable=SC2154,SC2034
# highwaterd runs as $runner and logs to the file log. All else that a test starts is in $GROUP.

load ../guest/helpers

available_mib() {
	awk -v page="$(getconf PAGESIZE)" -v listed="$(awk '$1 == "count:" { pages += $2 } END { print pages }' /proc/zoneinfo)" \
		'/^MemAvailable/ { print int($2 / 1024 + listed * page / 1048576) }' /proc/meminfo
}

# The capabilities that the shipped unit leaves the daemon, as setpriv spells them.
unit_capabilities() {
	sed -n 's/^CapabilityBoundingSet=/-all /p' "$ROOT/tools/packaging/highwaterd.service" | sed 's/ CAP_/,+/g' | tr '[:upper:]' '[:lower:]'
}

# guard ARGUMENT...: starts the daemon, and waits until it guards
guard() {
	[[ -n ${GROUP:-} ]] || new_cgroup
	mountpoint -q /sys/fs/bpf || mount -t bpf none /sys/fs/bpf
	rm -f log
	setpriv --bounding-set "$(unit_capabilities)" highwaterd --state state --record trace "$@" >out 2>log 3>&- &
	runner=$!
	await has_started
	logged '^guarding'
}

has_started() {
	logged '^guarding' || gone "$runner"
}

# guard_host MIB ARGUMENT...: with the reserve that far away, since emulated page faults are slow
guard_host() {
	guard --reserve "$(($(available_mib) - $1))M" "${@:2}"
}

# guard_cgroup MIB ARGUMENT...: in a new $GROUP, that far from a reserve of 64 MiB
guard_cgroup() {
	new_cgroup "$(($1 + 64))M"
	echo 0 >"$GROUP/memory.swap.max"
	guard --cgroup "$GROUP" --reserve 64M "${@:2}"
}

# resident CGROUP COMMAND...: starts it in the background as $pid, in a cgroup below $GROUP
resident() {
	[[ -d $GROUP/$1 ]] || mkdir -p "$GROUP/$1"
	inside "$GROUP/$1" "${@:2}" >/dev/null 3>&- &
	pid=$!
}

# settled CGROUP NAME STEP...: the same for a hog that has done its steps, whose pid is in the file NAME
settled() {
	resident "$1" hog name "$2" "${@:3}" mark "$2" hang
	await test -s "$2"
}

# ends_with STATUS: $pid does
ends_with() {
	local status=0

	await gone "$pid"
	wait "$pid" || status=$?
	((status == $1))
}

all_awake() {
	local pids pid

	pids=$(cat "$@")
	for pid in $pids; do
		awake "$pid" || return
	done
}

all_parked() {
	local file

	for file; do
		[[ -s $file ]] && parked "$(<"$file")" || return
	done
}

count_logged() {
	grep -cE -- "$1" log || true
}

has_logged() {
	(($(count_logged "$2") >= $1))
}

is_empty() {
	grep -q 'populated 0' "$1/cgroup.events"
}

# Ends the daemon, after which its log is complete.
dismiss() {
	kill -TERM "$runner"
	finish
	((status == 0))
}

# unit PATH: makes a cgroup with memory accounting below $GROUP, which stands for a slice
unit() {
	echo +memory >"$(dirname "$GROUP/$1")/cgroup.subtree_control"
	mkdir "$GROUP/$1"
}

new_slice() {
	new_cgroup
	rmdir "$GROUP"
	GROUP+=.slice
	mkdir "$GROUP"
	kills=$(oom_kills)
}

# only_stopped TRACE-NAME REGEX: the one stop matches, and nothing else was lost
only_stopped() {
	await logged 'has gone after'
	dismiss
	(($(count_logged "stopped $2") == 1 && $(count_logged '^stopped') == 1))
	(($(oom_kills) == kills))
	[[ ! -e idle ]] || all_awake idle
	highwater replay --check trace
	[[ -z ${KEEP_TRACES:-} ]] || echo "# trace $1 $(gzip -9 <trace | base64 -w 0)" >&3
}

# start_postgresql SHARED-BUFFERS-MIB: in postgresql.service
start_postgresql() {
	export LD_LIBRARY_PATH=$ROOT/build/unpacked/postgresql/usr/lib/x86_64-linux-gnu
	export PGHOST=$WORK PGUSER=nobody PGDATABASE=postgres
	# Nobody may be unable to reach the checkout.
	cp -r "$ROOT/build/unpacked/postgresql/usr" .
	PATH=$(echo "$WORK"/usr/lib/postgresql/*/bin):$PATH
	as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
	"${as_nobody[@]}" initdb --no-sync --no-locale -A trust data >/dev/null
	resident postgresql.service "${as_nobody[@]}" postgres -D data -k "$WORK" -h '' -c "shared_buffers=$1MB" -c fsync=off -c jit=off 2>server
	await pg_isready -q
}

before_teardown() {
	[[ -n ${GROUP:-} ]] || return 0
	[[ ! -L log ]] || { cat log >log.copy && mv log.copy log; } || true
	echo 1 >"$GROUP/cgroup.kill"
	await is_empty "$GROUP"
	! grep -q zram /proc/swaps || swapoff /dev/zram0
}
