#!/usr/bin/env bats
# bats file_tags=slow
# highwaterd beside real programs, and under real systemd.
# shellcheck disable=SC2154,SC2016,SC2034

load daemon

@test "a compile, and copying files larger than memory, cause no pause and no stop" {
	guard
	for source in "$ROOT"/user/base/{units,file}.c; do
		resident . cc -O2 -D_GNU_SOURCE -I"$ROOT/user" -S "$source" -o /dev/null
		compiles+=("$pid")
	done
	dd if=/dev/zero of=large bs=1M count=1100 status=none
	cp --sparse=never large copy
	wait "${compiles[@]}"
	dismiss
	grep -q '"cause":"kswapd"' trace
	(($(count_logged 'paused|stopp') == 0))
}

@test "beside PostgreSQL, connections cause no pause, and a runaway query costs only its backend" {
	new_cgroup
	start_postgresql 96
	psql -qc "create extension pg_prewarm; create table t (a text); alter table t alter a set storage plain;
		insert into t select repeat('x', 1000) from generate_series(1, 70000)"

	# Each connection maps more of the shared buffers than there is room left.
	guard_host 60
	mkfifo commands
	psql -qAt <>commands >answers 3>&- &
	helper=$!
	for _ in 1 2 3 4 5 6; do
		[[ $(psql -At -c "select pg_prewarm('t')" -c 'select count(*) from t' | tail -n 1) == 70000 ]]
	done
	(($(count_logged 'paused|stopped') == 0))

	run psql -c "set work_mem = '4GB'" -c "select count(distinct a || i) from t, generate_series(1, 100) i"
	[[ $output == *"terminating connection due to administrator command"* ]]
	echo 'select 42;' >commands
	await grep -qx 42 answers
	dismiss
	(($(count_logged 'stopped postgres') == 1 && $(count_logged 'stopped|killed') == 1))
	run ! grep -q 'terminating any other active server processes' server
}

in_systemd() {
	nsenter --all --target "$init" "$@"
}

main_pid_is_new() {
	[[ $(in_systemd systemctl show -P SubState highwaterd) == running && $(in_systemd systemctl show -P MainPID highwaterd) != "$1" ]]
}

# boot_systemd MIB ARGUMENTS: with the files in units, and the daemon that far from its reserve
boot_systemd() {
	new_cgroup
	mkdir sbin
	cp "$ROOT"/build/{highwater,highwaterd,workloads/hog,workloads/leak} sbin
	cp "$ROOT/tools/packaging/highwaterd.service" units
	mkdir units/highwaterd.service.d
	printf '[Service]\nEnvironment="HIGHWATERD_ARGS=--reserve %dM %s"\nStandardError=append:/run/log\n' $(($(available_mib) - $1)) "$2" >units/highwaterd.service.d/test.conf
	echo '[Unit]' | tee units/{sysinit,basic}.target >/dev/null

	(in_container 'mount -t tmpfs none /run && mount -t tmpfs none /var/lib && mount -t tmpfs none /var/tmp
		mount -t bpf none /sys/fs/bpf && cp -r units sbin /run && mkdir /run/highwater
		mount --bind /run/sbin /usr/sbin
		SYSTEMD_UNIT_PATH=/run/units container=test exec /lib/systemd/systemd --unit=highwaterd.service') >boot 2>&1 3>&- &
	helper=$!
	await pgrep -P "$helper" -x systemd
	init=$(pgrep -P "$helper" -x systemd)
	ln -s "/proc/$init/root/run/log" log
	await logged '^guarding'
	await main_pid_is_new 0
}

@test "under systemd the unit starts hardened, stops a runaway service, and comes back after SIGKILL" {
	mkdir units
	printf '[Service]\nExecStart=/run/sbin/hog fork 4 ramp 200 4 hang\n' >units/runaway.service
	boot_systemd 150 ''

	first=$(in_systemd systemctl show -P MainPID highwaterd)
	in_systemd cat "/proc/$first/status" >status
	grep -qP '^Seccomp:\t2' status
	grep -qP '^NoNewPrivs:\t1' status
	in_systemd env -u HIGHWATER_RUNTIME_DIR /run/sbin/highwater status --json | jq -e ".daemons[0] | .pid == $first and .usage_bytes > 0"
	in_systemd systemctl start runaway
	await logged 'service /system.slice/runaway.service has gone'
	run ! logged 'can only use SIGSTOP|cannot (register|write|raise)'
	in_systemd ps -T -o cls=,comm= -p "$first" | grep -E 'FF +hw-parking'

	in_systemd systemctl kill -s KILL highwaterd
	await main_pid_is_new "$first"
	[[ $(in_systemd ls /sys/fs/bpf | grep -c highwaterd) == 1 ]]
}

has_restarted() {
	[[ $(in_systemd systemctl show -P NRestarts app) == 1 && $(in_systemd systemctl show -P SubState app) == running ]]
}

@test "under systemd a leaking service is warned of, stopped, restarted and listed" {
	mkdir units
	printf '[Service]\nExecStart=/run/sbin/leak heap 900 1500 app\nUser=nobody\nRestart=on-failure\n' >units/app.service
	printf '[daemon]\nwarn_after = 20s\non_warning = echo "$HIGHWATER_MESSAGE" >>/var/lib/highwater/warnings\n' >units/conf
	boot_systemd 120 '--config /run/units/conf --metrics /var/lib/highwater/highwaterd.prom'
	state=/proc/$init/root/var/lib/highwater
	in_systemd systemctl start app

	await test -s "$state/warnings"
	grep -E '^app.service has grown .* for [0-9]+ seconds, and reaches the reserve in about' "$state/warnings"
	in_systemd env -u HIGHWATER_RUNTIME_DIR /run/sbin/highwater status | grep '^warning: app.service has grown'
	await grep -q '^highwater_unit_warning{.*unit="app.service"} 1' "$state/highwaterd.prom"
	(($(count_logged ^stopped) == 0))

	await has_restarted
	await test -s "$state/incidents-65534.jsonl"
	(($(count_logged warning:) == 1 && $(count_logged ^stopped) == 1))
	in_systemd /run/sbin/highwater incidents --json |
		jq -e '.incidents | length == 1 and (.[0] | .rule == "reserve" and .victim.cgroup == "/system.slice/app.service" and .freed_bytes > 30e6)'
	in_systemd setpriv --reuid nobody /run/sbin/highwater incidents | grep -E 'stopped .* app \(pid'
	[[ $(in_systemd setpriv --reuid daemon /run/sbin/highwater incidents) == 'no incident of yours'* ]]
	run ! in_systemd setpriv --reuid daemon --regid daemon --clear-groups cat /var/lib/highwater/incidents{,-65534}.jsonl
	[[ $output != *victim* ]]
}

@test "a runaway Python in tmux goes, and tmux, its shell and an idle program stay" {
	new_cgroup
	settled session-1.scope editor touch 80
	resident session-1.scope tmux -S socket -f /dev/null new-session -d 'bash --norc'
	await tmux -S socket has-session
	guard_host 100
	tmux -S socket send-keys 'python3 -c "x = [str(i) * 100 for i in range(10**8)]"; echo "$?" >status' Enter
	await test -s status
	dismiss
	[[ $(<status) == 143 && $(count_logged ^stopped) == 1 ]]
	logged '^stopped python3 .* parent bash .* was left'
	all_awake editor
	tmux -S socket has-session
}

@test "with the unit's capabilities, the daemon starts on a kernel that lacks folios" {
	without_kernel_types folio
	"${LIKE_THE_UNIT[@]}" highwaterd --state state --reserve 10M >out 2>log 3>&- &
	runner=$!
	await has_started
	logged '^guarding'
	dismiss
}
