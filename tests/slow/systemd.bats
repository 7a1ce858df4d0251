#!/usr/bin/env bats
# The package and the move to a scope, under real systemd and logind. tools/test/systemd prepares
# the system, and these tests share one boot of it.
# shellcheck disable=SC2154,SC2016,SC2153

load ../guest/helpers

SYSTEM=/tmp/system

in_system() {
	nsenter --all --target "$INIT" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"
}

has_booted() {
	in_system systemctl -q is-active multi-user.target
}

setup_file() {
	echo '+memory +io +cpuset +pids' >"$CGROUP/cgroup.subtree_control"
	GROUP=$CGROUP/system
	mkdir "$GROUP"
	echo UserStopDelaySec=0 >>$SYSTEM/etc/systemd/logind.conf
	(in_container "mount --bind $SYSTEM $SYSTEM && cd $SYSTEM && mount --rbind /dev dev && mount -t proc proc proc &&
		mount --rbind /sys sys && mount -t bpf bpf sys/fs/bpf && mkdir old && pivot_root . old &&
		container=test exec /lib/systemd/systemd --unit=multi-user.target") >/tmp/boot 2>&1 3>&- &
	await pgrep -x systemd
	INIT=$(pgrep -ox systemd)
	export INIT
	await has_booted
	install_package new
}

teardown_file() {
	kill -KILL "$INIT"
}

install_package() {
	in_system dpkg --force-depends --force-confold --install "/debs/$1.deb"
}

# The tests' files are in /work of the system, which is the current folder here too.
use_shared_folder() {
	rm -rf $SYSTEM/work
	mkdir -m 777 $SYSTEM/work
	cd $SYSTEM/work || return
}

before_teardown() {
	[[ -n ${BATS_TEST_COMPLETED:-} ]] || in_system journalctl -n 15 --no-pager
	in_system systemctl stop batch || true
	in_system systemctl reset-failed
}

# service SYSTEMD-RUN-OPTION... COMMAND...
service() {
	in_system systemd-run -q --unit batch --working-directory /work -p StandardError=append:/work/log "$@"
}

JOB='cat /proc/self/cgroup >cgroup; echo $$ >>started; hog await finish; echo done >result'

job_has_gone() {
	! in_system test -e "/proc/$(sed -n "$1p" started)"
}

no_scope_is_left() {
	no_cgroup_is_left && ! pgrep -x 'hw-anchor|highwater'
}

@test "restarting a service ends its batch before the next one starts, and SIGKILL ends it too" {
	use_shared_folder
	echo "$JOB" >job
	service sh -c 'highwater run -- sh ::: job; true'
	await has_lines 1 started
	grep -q '^0::/system.slice/highwater-.*scope/highwater.run' cgroup

	in_system systemctl restart batch
	job_has_gone 1
	(($(grep -c '^SIGTERM' log) == 1))
	await has_lines 2 started

	in_system systemctl kill -s KILL batch
	await job_has_gone 2
	await no_scope_is_left
	[[ ! -e result ]]
}

@test "as a service's main process it gets one SIGTERM, and so its jobs get their grace" {
	use_shared_folder
	echo 'trap "sleep 2; touch tidied; exit" TERM; touch started; while :; do sleep 1; done' >job
	service highwater run --grace 60s -- sh ::: job
	await test -e started
	in_system systemctl stop batch
	[[ -e tidied ]]
	await no_scope_is_left
}

@test "a batch outlives a service that spares its other processes, as cron does" {
	use_shared_folder
	echo "$JOB" >job
	service -p KillMode=process sh -c 'highwater run -- sh ::: job; true'
	await has_lines 1 started
	in_system systemctl stop batch
	touch finish
	await test -s result
	await no_scope_is_left
}

@test "jobs stay under a service's limits on devices, the network, I/O and CPUs" {
	use_shared_folder
	for limit in DevicePolicy=closed IPAddressDeny=any SocketBindDeny=any 'IOWriteBandwidthMax=/dev/vda 50M' AllowedCPUs=0; do
		service --wait -p "$limit" highwater exec --verbose -- sh -c 'cat /proc/self/cgroup >cgroup'
		[[ $(<cgroup) == 0::/system.slice/batch.service ]]
	done
	for name in DevicePolicy= IPAddressDeny= SocketBindDeny= io.max cpuset.cpus; do
		logged "in a systemd scope the jobs escape $name of batch.service"
	done

	service --wait -p DevicePolicy=closed highwater exec -- sh -c '! head -c 1 /dev/vda'
	logged 'Operation not permitted'
	service --wait -p DevicePolicy=closed sh -c 'highwater doctor >log; true'
	logged 'LACK +cgroups .* escape DevicePolicy='
}

@test "a setting that needs a cgroup moves it out of a restricted service, and it says what that costs" {
	use_shared_folder
	service --wait -p IPAddressDeny=any highwater exec --swap 0 -- sh -c 'cat /proc/self/cgroup >cgroup'
	grep -q highwater.run cgroup
	logged 'moved to a systemd scope.* the jobs escape IPAddressDeny= of batch.service'
	await no_scope_is_left
}

@test "a manifest moves it out of a restricted service only if a job has a limit that needs a cgroup" {
	use_shared_folder
	echo '{"command": "cat /proc/self/cgroup >cgroup", "name": "no swap", "mem": "50M", "swap": null}' >jobs.jsonl
	service --wait -p IPAddressDeny=any highwater run --manifest jobs.jsonl
	[[ $(<cgroup) == 0::/system.slice/batch.service ]]

	echo '{"command": "true", "mem": "50M", "Swap": 0}' >>jobs.jsonl
	service --wait -p IPAddressDeny=any highwater run --manifest jobs.jsonl
	grep -q highwater.run cgroup
	logged 'moved to a systemd scope.* the jobs escape IPAddressDeny= of batch.service'
	await no_scope_is_left
}

session_is() {
	[[ $(in_system loginctl show-user user -P State 2>/dev/null) == "$1" ]]
}

@test "a batch under nohup outlives the logout, and the session ends with it" {
	use_shared_folder
	echo "$JOB" >job
	service -p PAMName=login -p User=user sh -c 'nohup highwater run -- sh ::: job & hog await logout'
	await has_lines 1 started
	grep -q '/user@1000.service/.*highwater-.*scope/highwater.run' cgroup

	touch logout
	await session_is closing
	in_system systemctl -q is-active user@1000
	touch finish
	await test -s result
	await session_is ''
	await no_scope_is_left
}

@test "a system service that is not root does not move to its user's manager" {
	use_shared_folder
	in_system systemctl start user@1000
	service --wait -p User=user -E XDG_RUNTIME_DIR=/run/user/1000 highwater exec --verbose -- sh -c 'cat /proc/self/cgroup >cgroup'
	in_system systemctl stop user@1000
	[[ $(<cgroup) == 0::/system.slice/batch.service ]]
	logged 'ends when user 1000 logs out'
}

daemon_property() {
	in_system systemctl show -P "$1" highwaterd
}

# hog stands in for the compiler, with the arguments by which one is known.
@test "under its unit, the daemon rewinds a user's compilers in a private home" {
	use_shared_folder
	mkdir -p $SYSTEM/home/user
	cp $SYSTEM/usr/bin/hog $SYSTEM/home/user/cc1
	touch $SYSTEM/home/user/in.c
	chown -R 1000 $SYSTEM/home/user
	chmod 700 $SYSTEM/home/user
	echo "HIGHWATERD_ARGS=--reserve $(awk '/^MemAvailable/ { print int($2 / 1024) - 200 }' /proc/meminfo)M" >$SYSTEM/etc/default/highwaterd
	in_system systemctl start highwaterd
	service --wait --uid user --working-directory /home/user sh -c 'for _ in 1 2 3 4; do
		./cc1 say -quiet say in.c say -o ramp 110 1 sleep 500 mark /work/ended >/dev/null & done; wait'
	await eval 'in_system highwater incidents | grep -q "were rewound"'
	in_system highwater incidents --json | jq -e '.incidents | length == 1 and .[0].cost.rewinds > 0 and .[0].cost.pauses == 0'
	has_lines 4 ended
	in_system systemctl stop highwaterd
	rm $SYSTEM/etc/default/highwaterd
}

@test "an upgrade from the last release keeps settings and state, and restarts only a daemon that runs" {
	use_shared_folder
	in_system dpkg --purge highwater
	install_package released
	sed -i 's/^\[daemon\]/&\nreserve = 77M/' $SYSTEM/etc/highwater.conf
	cp $SYSTEM/etc/highwater.conf settings
	batch=(highwater run --state /work/state --resume -c 'echo {} >>/work/ran' ::: a b)
	in_system "${batch[@]}"

	install_package new
	[[ $(daemon_property ActiveState) == inactive && $(daemon_property UnitFileState) == disabled ]]
	in_system "${batch[@]}" c
	[[ $(sort ran | xargs) == 'a b c' ]]

	install_package released
	in_system systemctl enable --now highwaterd
	before=$(daemon_property MainPID)
	install_package new
	after=$(daemon_property MainPID)
	[[ $(daemon_property SubState) == running && $after != "$before" && $(daemon_property UnitFileState) == enabled ]]
	in_system cmp "/proc/$after/exe" /usr/sbin/highwaterd
	in_system journalctl --sync
	in_system journalctl "_PID=$after" | grep -q 'guarding.* 77 MiB'
	cmp settings $SYSTEM/etc/highwater.conf

	in_system dpkg --remove highwater
	[[ $(daemon_property ActiveState) == inactive ]]
}
