# shellcheck shell=bash disable=SC2154 # bats sets status, output and stderr
# Each test runs in a folder of its own that any user may write, with the programs on PATH.
# SENSOR picks the sensor. A test tagged `poll` also runs with that one, and one tagged `guest`
# also runs on the other kernels.

bats_require_minimum_version 1.8.0

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")
SENSOR=${SENSOR:-bpf}
MIB=1048576
PATIENCE_S=${PATIENCE_S:-120} # only a failing test waits this long

setup() {
	unset SUDO_UID
	PATH=$ROOT/build:$ROOT/build/workloads:$PATH:/usr/sbin
	WORK=$(mktemp -d /tmp/highwater-test.XXXXXX)
	chmod 777 "$WORK"
	cd "$WORK" || return
	# Use a fake pressure file, so that real pressure on this machine holds no test's jobs.
	export HIGHWATER_PRESSURE_FILE=$WORK/pressure
	export HIGHWATER_RUNTIME_DIR=$WORK/run XDG_STATE_HOME=$WORK/.state
	set_pressure 0
	SHM=/dev/shm/${WORK##*/}
	mkdir "$SHM"
	runner=
	helper= # another process that the test has started
}

teardown() {
	[[ $(type -t before_teardown) != function ]] || before_teardown
	for pid in $runner $helper; do
		kill -KILL "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	if [[ -n ${IN_GUEST:-} ]]; then
		[[ ! -e swapfile ]] || swapoff swapfile
		echo 0 >/proc/sys/vm/nr_hugepages
	fi
	[[ -n ${BATS_TEST_COMPLETED:-} ]] || echo "$(cat log 2>/dev/null)${stderr:-}"
	cd /
	rm -rf "$WORK" "$SHM"
}

# hw run|exec|build ARGUMENT...: runs highwater to its end, with a summary and a trace
hw() {
	run --separate-stderr timeout --foreground -s KILL "$PATIENCE_S" highwater "$1" --sensor "$SENSOR" --summary summary --record trace "${@:2}"
}

# The same in the background, as $runner, writing to the files out and log.
start() {
	highwater "$1" --sensor "$SENSOR" --summary summary --record trace "${@:2}" <"${INPUT:-/dev/null}" >out 2>log 3>&- &
	runner=$!
}

# Waits for $runner, and sets $status.
finish() {
	await gone "$runner"
	status=0
	wait "$runner" || status=$?
	runner=
}

# Copies the programs to where the user `nobody` can run them. Sets UNPRIVILEGED to a command prefix
# that runs as that user.
share_programs() {
	mkdir bin
	cp -r "$ROOT"/build/{highwater,steps,workloads/hog} bin
	PATH=$WORK/bin:/usr/bin:/usr/sbin
	# shellcheck disable=SC2034
	UNPRIVILEGED=(setpriv --reuid nobody --regid nogroup --clear-groups)
}

# await COMMAND...: repeats the command until it succeeds
await() {
	local deadline=$((SECONDS + PATIENCE_S))

	until "$@"; do
		((SECONDS < deadline)) || { echo "never came true: $*" && return 1; }
		# Under emulation, frequent checks would take the CPU from the process that is
		# awaited.
		if [[ -n ${IN_GUEST:-} ]]; then sleep 0.25; else sleep 0.02; fi
	done
}

state_of() {
	local stat

	read -r stat 2>/dev/null <"/proc/$1/stat" || return 0
	stat=${stat##*) }
	echo "${stat%% *}"
}

gone() {
	[[ $(state_of "$1") =~ ^Z?$ ]]
}

asleep() {
	[[ $(state_of "$1") == S ]]
}

suspended() {
	[[ $(state_of "$1") == T ]]
}

parked() {
	[[ $(state_of "$1") == t ]]
}

# By parking, by SIGSTOP, or by the freezer, which the process's state does not show.
paused() {
	[[ $(state_of "$1") == [tT] ]] || grep -qs 'frozen 1' "/sys/fs/cgroup$(grep -soP '^0::\K.*' "/proc/$1/cgroup")/cgroup.events"
}

awake() {
	! gone "$1" && ! paused "$1"
}

# Whether every pid in these files, written by hog's `mark` step, has exited.
all_gone() {
	local pid

	for pid in $(<"$1"); do
		gone "$pid" || return
	done
	(($# == 1)) || all_gone "${@:2}"
}

has_lines() {
	[[ -e $2 ]] && (($(wc -l <"$2") >= $1))
}

logged() {
	grep -qE -- "$1" log
}

rss_mib() {
	awk '/^RssAnon/ { print int($2 / 1024) }' "/proc/$1/status"
}

# summary_is JQ-CONDITION
summary_is() {
	jq -e "def mib: . / $MIB; $1" summary >/dev/null || { cat summary && false; }
}

# trace_has JQ-CONDITION, over the array of all records
trace_has() {
	jq -es "def mib: . / $MIB; def did(a): map(select(.do == a)); $1" trace >/dev/null ||
		{ grep '"do"' trace && false; }
}

# refused STATUS PATTERN: the last command exited with STATUS, and printed only one line on stderr,
# which matches PATTERN
refused() {
	[[ $status == "$1" && -z $output && $stderr =~ $2 && $stderr != *$'\n'* ]]
}

# unleash OPTIONS STEP...: runs hog's steps while the runner is suspended, so that only BPF can stop
# the job
unleash() {
	local options=$1

	shift
	# shellcheck disable=SC2086
	start exec $options -- hog count count mark pid await go "$@" mark survived hang
	await test -s pid
	kill -STOP "$runner"
	await suspended "$runner"
	touch go
}

# Whether $runner has attached the page-fault hooks.
has_fault_hooks() {
	grep -rqs '^tp_name:.rss_stat' "/proc/$runner/fdinfo"
}

# $runner's own maps, as JSON.
maps() {
	grep -rhs '^map_id' "/proc/$runner/fdinfo" | cut -f 2 | xargs -rn 1 bpftool -j map show id
}

# map_has NAME JQ-CONDITION, over the array of its entries
map_has() {
	local entries

	entries=$(bpftool map dump id "$(maps | jq "select(.name == \"$1\").id")") && jq -e "$2" <<<"$entries" >/dev/null
}

touched_mib() {
	echo $(($(od -An -td8 count) / MIB))
}

# without_swap COMMAND...: gives jobs no swap, so that a test behaves the same on a machine that has
# swap
without_swap() {
	printf '[memsw]\nreserve_percent = 100\n' >no-swap
	"$1" "$2" --config no-swap "${@:3}"
}

set_pressure() {
	echo "some avg10=$1 avg60=0.00 avg300=0.00 total=0" >pressure.new
	mv pressure.new pressure
}

# sabotage [FAULT...]: for every highwater from here on, and for no other program
sabotage() {
	mkdir sabotaged
	printf '#!/bin/sh\nLD_PRELOAD=%s exec %s "$@"\n' "$ROOT/build/preload/sabotage.so" "$ROOT/build/highwater" \
		>sabotaged/highwater
	chmod +x sabotaged/highwater
	PATH=$WORK/sabotaged:$PATH
	for fault; do
		touch "broken-$fault"
	done
}

polled() {
	(($(grep -c '"saw":"poll"' trace) >= $1))
}

# await_polls COUNT: until the runner has gone through that many more
await_polls() {
	await polled $(($(grep -c '"saw":"poll"' trace) + $1))
}

# with_each_sensor COMMAND...
# A guest runs each test only once, so there the command runs for both sensors, in a folder each.
with_each_sensor() {
	local sensors=("$SENSOR")

	[[ -z ${IN_GUEST:-} ]] || sensors=(bpf poll)
	for SENSOR in "${sensors[@]}"; do
		mkdir -m 777 "$WORK/$SENSOR"
		cd "$WORK/$SENSOR" || return
		"$@"
		rm -f "$SHM"/*
	done
}

# without_kernel_types NAME...
# Sets LIKE_THE_UNIT to a command prefix with the capabilities of the daemon's unit, under which the
# kernel's BTF lacks these names.
without_kernel_types() {
	local capabilities

	NAMES=$* perl -0777 -pe 'for $name (split " ", $ENV{NAMES}) { s/\0$name\0/\0\U$name\E\0/ or die }' /sys/kernel/btf/vmlinux >btf
	capabilities=$(sed -n '/^CapabilityBoundingSet=/ { s/.*=//; s/CAP_/+/g; s/ /,/g; p }' "$ROOT/tools/packaging/highwaterd.service")
	# shellcheck disable=SC2016,SC2034
	LIKE_THE_UNIT=(unshare --mount sh -c 'mount --bind btf /sys/kernel/btf/vmlinux && exec "$@"' -
		setpriv --bounding-set "-all,${capabilities,,}")
}
