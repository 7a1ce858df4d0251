#!/usr/bin/env bats
# Kernels that refuse the BPF programs, and one with only cgroup v1. Each test boots its own guest.
# shellcheck disable=SC2154,SC2016

load ../e2e/helpers

# on_kernel KERNEL SHELL-TEXT [GUEST-OPTION...]
on_kernel() {
	cd "$ROOT" || return
	run tools/guest/run -k "$1" "${@:3}" env "PATH=$PATH" bash -c "cd /tmp; $2"
}

@test "on Linux 5.10 the runner polls and parks, and the daemon says why it cannot start" {
	on_kernel 5.10 'highwater doctor; highwaterd; echo "daemon $?"
		highwater run -j 2 --budget 150M --stop-on budget --summary summary ::: \
			"hog touch 100 mark old await young sleep 20000" "hog await old mark young ramp 100 10"
		jq -r "\"done \(.done) with \(.sensor), parked \(.parks > 0)\"" summary'
	[[ $output == *"poll sensor, which brakes later: BPF needs Linux 5.14 or later; fix: "* ]]
	[[ $output == *"highwaterd: BPF needs Linux 5.14 or later; fix: "*"daemon "[1-9]* ]]
	[[ $output =~ LACK\ +kernel && $output == *"done 2 with poll, parked true"* ]]
}

@test "on Linux 5.10, which has no cgroup.kill, the janitor still ends a job that has left its session" {
	on_kernel 5.10 'highwater run -- hog mark pid ::: hang &
		until [[ -s pid ]]; do sleep 0.2; done
		victims=$(pgrep -x "highwater|hw-keeper|hw-reaper")
		kill -STOP $victims
		setsid hog hang &
		echo $! >"/sys/fs/cgroup$(cut -d : -f 3 /proc/$(<pid)/cgroup)/cgroup.procs"
		kill -KILL $victims
		timeout 60 sh -c "while ls -d /sys/fs/cgroup/highwater.run.*; do sleep 1; done"'
	((status == 0))
}

# The daemon does not start on 5.10, but counts a cgroup's kernel memory with the same function.
@test "on Linux 5.10, whose memory.stat does not show them, pipes, Unix sockets and page tables count" {
	on_kernel 5.10 'echo +memory >/sys/fs/cgroup/cgroup.subtree_control
		for kind in pipe unix tables; do
			timeout 60 highwater exec --budget 30M -- leak $kind 60 20000
			echo "$kind $?"
		done'
	[[ $output == *"pipe 137"*"unix 137"*"tables 137" ]]
}

@test "on both kernels, BPF loads after the first job has started" {
	for series in 6.1 6.12; do
		on_kernel $series 'ulimit -n 20000
			strace -f --seccomp-bpf -o calls -e trace=bpf highwater run --verbose --reserve 64M --summary summary -- \
				hog touch {} sleep 3000 touch 40 ::: 20
			grep -o "prog_name=.hw_enrol" calls && cat summary' -c 1 -m 3072
		echo "$output"
		[[ $output != *"BPF has failed"* && $output == *"peak 6"?" MiB"*hw_enrol*'"sensor": "bpf"'* ]]
	done
}

@test "under lockdown the first line and doctor name it" {
	on_kernel 6.12 'mount -t securityfs none /sys/kernel/security && echo confidentiality >/sys/kernel/security/lockdown
		highwater doctor; highwater run -- true ::: a'
	[[ $status == 0 && $output == *"which brakes later: kernel lockdown "*"; fix: boot with lockdown=integrity"* ]]
	[[ $output =~ LACK\ +hooks\ +none:\ kernel\ lockdown ]]
}

@test "with only cgroup v1, the daemon stops a loop that fills tmpfs and a filler of sockets, and no idle process" {
	on_kernel 6.1 'umount /sys/fs/cgroup && mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
			mount -t cgroup -o memory none /sys/fs/cgroup/memory || exit
		hog touch 130 mark idle hang &
		until [[ -s idle ]]; do sleep 0.2; done
		highwaterd --state state --reserve $(($(grep -oP "MemAvailable: *\K\d+" /proc/meminfo) - 90000))K 2>log &
		until grep -qs ^guarding log; do sleep 0.2; done

		timeout --foreground 200 leak unix 600 40000 chat
		until grep -q "has gone" log; do sleep 0.2; done
		timeout --foreground 200 sh -c "while dd if=/dev/zero of=/dev/shm/\$((i += 1)) bs=1M count=4 status=none; do :; done"
		kill $! && wait $!
		cat log && kill -0 $(<idle) && grep "^oom_kill " /proc/vmstat'
	[[ $status == 0 && $output == *"stopped chat "*"stopped sh "*"oom_kill 0" ]]
	(($(grep -c ^stopped <<<"$output") == 2))
}

@test "the table of kernels has every helper, hook and kind of map that the BPF programs use" {
	cd "$ROOT"
	used=$(grep -rhoP '\bbpf_(?!core_)\w+(?=\()|SEC\("(tp_btf/)?\K(?!license)[a-z][^"]+|BPF_MAP_TYPE_\K\w+' bpf | sort -u)
	[[ $used == *rss_stat* ]]
	for name in $used; do
		grep -qF "\`$name\`" docs/kernels.md || { echo "$name is missing" && false; }
	done
}
