#!/usr/bin/env bats
# Without root, with --user, and under sudo.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031

load helpers

# as_sudoer COMMAND...: as nobody, in a mount namespace where nobody may use sudo
as_sudoer() {
	printf 'Defaults secure_path=/usr/bin:/bin, !fqdn\nnobody ALL=(ALL) NOPASSWD:SETENV: ALL\n' >sudoers
	chmod 440 sudoers
	run --separate-stderr unshare --mount sh -c 'mount --bind sudoers /etc/sudoers && exec "$@"' - \
		"${UNPRIVILEGED[@]}" "$@"
}

@test "without privilege it polls, and says so in one line" {
	share_programs
	run --separate-stderr "${UNPRIVILEGED[@]}" highwater run --mem 64M --summary summary -- hog heavy-hangs items ::: light heavy-200
	[[ $status == 1 && $(grep -c 'poll sensor, since loading BPF needs root' <<<"$stderr") == 1 ]]
	[[ $stderr != *libbpf* ]]
	summary_is '.sensor == "poll" and .done == 1 and .stops == 1'
}

@test "without BTF it polls" {
	run --separate-stderr unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && highwater run -- echo ::: a'
	[[ $status == 0 && $output == a && $stderr == *"poll sensor, which brakes later: this kernel has no BTF"* ]]
}

# is_told CAUSE-AND-FIX COMMAND-PREFIX...
is_told() {
	run --separate-stderr "${@:2}" highwater run -- echo ::: a
	[[ $status == 0 && $output == a && ${stderr%%$'\n'*} =~ "poll sensor, which brakes later: "$1 ]]
	run "${@:2}" highwater doctor --json
	[[ $(jq -r '.hooks | "\(.found); fix: \(.remedy)"' <<<"$output") =~ $1 ]]
}

@test "root that may not load BPF is told the cause and the fix" {
	is_told 'this process lacks CAP_BPF and CAP_PERFMON; fix: .*--cap-add' setpriv --bounding-set -bpf,-perfmon,-sys_admin
	is_told 'this process lacks CAP_PERFMON; fix' setpriv --bounding-set -perfmon,-sys_admin
	is_told 'this process lacks CAP_BPF; fix' setpriv --bounding-set -bpf,-sys_admin
	is_told 'BPF cannot be loaded in a user namespace.*; fix: run it on the host' unshare --map-root-user
	is_told 'a seccomp filter forbids bpf.*; fix: .*SystemCallFilter' forbid bpf-errno
	is_told 'a seccomp filter forbids bpf.*; fix: .*SystemCallFilter' forbid bpf
	is_told 'BPF needs Linux 5.14 or later; fix: boot' setarch --uname-2.6 forbid bpf-errno
}

@test "--sensor bpf fails rather than falls back" {
	share_programs
	run --separate-stderr "${UNPRIVILEGED[@]}" highwater run --sensor bpf -- touch ::: started
	refused 255 "--sensor bpf: loading BPF needs root"
	[[ ! -e started ]]
}

# bats test_tags=guest:new
@test "--user runs jobs with no capabilities, and the brake still works" {
	share_programs
	hw run --user nobody -j 1 --mem 100M ::: 'id -un; id -Gn; echo $USER; grep -E "Cap(Prm|Eff|Amb)" /proc/self/status | cut -f 2 | uniq' \
		'hog shared 60 fork 1 read' 'hog touch 200 hang'
	[[ $status == 1 && $(xargs <<<"$output") == "nobody nogroup nobody 0000000000000000" ]]
	[[ $(stat -c %U summary trace .highwater | uniq) == nobody ]]
	trace_has '.[0].has_brake and any(.braked)'
}

@test "the runner gets a CPU before its jobs, which keep the caller's niceness" {
	for command in run exec build; do
		rm -f niceness
		nice -n 5 highwater $command --user nobody -- sh -c 'nice >niceness; exec sleep 1000' ::: a 3>&- &
		runner=$!
		await test -s niceness
		(($(<niceness) == $(nice -n 5 nice) && $(ps -o ni= -p "$runner") == -20))
		kill "$runner" && finish
	done
}

@test "a user may be a bare number" {
	hw run --user 54321 ::: 'id -u; id -G'
	[[ $output == $'54321\n54321' ]]
}

@test "root never writes through the user's paths" {
	share_programs
	echo precious >protected
	ln -s protected summary
	hw run --user nobody -- true ::: a
	refused 255 "--summary: cannot write summary: Permission denied"
	[[ $(<protected) == precious ]]
}

# reads_nothing COMMAND...: it names a file that only root may read
reads_nothing() {
	run --separate-stderr "$@"
	[[ $status != 0 && $stderr == *"Permission denied"* && $output$stderr != *hidden* ]]
}

@test "root never reads a file that the user has named" {
	share_programs
	echo 'hidden = hidden' >secret
	chmod 640 secret
	reads_nothing highwater run --user nobody --dry-run -a secret -- echo
	reads_nothing highwater run --user nobody --dry-run --manifest secret
	reads_nothing setpriv --groups 0 highwater run --user nobody --config secret -- echo ::: a
	SUDO_UID=65534 reads_nothing highwater parallel --dry-run echo :::: secret
	SUDO_UID=65534 reads_nothing highwater exec --config secret -- true
	SUDO_UID=65534 reads_nothing highwater build --config secret -- true

	# A manifest is also read early, to see whether it needs cgroups.
	run strace -o calls -P secret -e trace=openat highwater run --user nobody --manifest secret
	grep -q EACCES calls
	run ! grep -E '= [0-9]+$' calls
}

@test "root does not read GNU parallel's config files for the user" {
	share_programs
	echo --tag >config
	PARALLEL_HOME=. hw parallel --user nobody echo ::: a
	[[ $output == $'a\ta' ]]
	chmod 600 config
	PARALLEL_HOME=. hw parallel --user nobody echo ::: a
	[[ $output == a ]]
}

@test "an unknown user, or --user without root, is refused" {
	share_programs
	hw run --user no-such-user -- true ::: a
	refused 255 "there is no user 'no-such-user'"
	run --separate-stderr "${UNPRIVILEGED[@]}" highwater run --user root -- true ::: a
	refused 255 "only root"
}

@test "under sudo, BPF is loaded and the jobs are the caller's" {
	share_programs
	as_sudoer sudo "$WORK/bin/highwater" run -c 'id -un #' ::: a
	[[ $status == 0 && $output == nobody && $stderr == *"BPF sensor"* ]]
	as_sudoer sudo "$WORK/bin/highwater" run --user root -c 'id -un #' ::: a
	[[ $output == root ]]
}

@test "the manual's way of calling sudo keeps PATH and the environment" {
	share_programs
	export MINE=kept
	as_sudoer sudo -E env "PATH=$PATH" highwater run -c 'hog say $MINE say' ::: a
	[[ $status == 0 && $output == $'kept\na' ]]
}
