#!/usr/bin/env bats
# status, top and --metrics.
# shellcheck disable=SC2154,SC2016

load helpers
load viewers

HOSTILE=$'<b>"x\\y"\n\e[31m\xe2\x82 ) R 1'

# One job runs, one is paused and one is queued, until the file finish exists.
start_crowded() {
	start run -j 2 --budget 150M --stop-on budget "$@" ::: \
		'hog touch 100 mark old await finish' 'hog mark young await old ramp 100 1' 'hog say last'
	await status_is '.runners[0].paused == 1'
}

on_terminal() {
	tmux -u -S "$WORK/tmux" -f /dev/null "$@" 3>&-
}

# open_top [VARIABLE=VALUE]: the server ends with top, or with $helper
open_top() {
	on_terminal new-session -d -x 80 -y 24 env "$@" sh -c 'highwater top; echo $? >quit'
	helper=$(on_terminal display -p '#{pid}')
}

shows() {
	on_terminal capture-pane -p -e >screen && LC_ALL=C.UTF-8 grep -qE -- "$1" screen
}

@test "status shows each job's state and figures, and why it waits" {
	start_crowded
	status_is '.runners[0] | .pid == '"$runner"' and .running == 1 and .queued == 1 and (.budget_bytes | mib == 150)'
	status_is '.runners[0].jobs | map(.state) == ["running", "paused", "queued"]'
	status_is '.runners[0].jobs[0] | (.usage_bytes | mib > 100) and .peak_bytes >= .usage_bytes and .reason == null'
	run highwater status
	[[ $output == *"runner $runner (root"*"of 150 MiB"*"running "*" 10"?" MiB"*"paused"*"for room to grow"*"queued"*"hog say last"* ]]

	touch finish
	finish
	run highwater status
	[[ $status == 0 && $output == "no runner and no daemon is running" && -z $(ls run) ]]
}

@test "status shows a job's growth, and a hold for pressure" {
	set_pressure 40
	start run -- hog ramp 500 20 ::: hang
	await status_is '.runners[0].jobs[0].reason == "memory pressure is 40% (--pressure 10)"'
	set_pressure 0
	await status_is '.runners[0].jobs[0] | .rate_bytes_per_s > 0 and .projected_bytes > .usage_bytes'
}

@test "status counts the items that have not been read yet" {
	seq 50000 >items
	start run -j 1 -a items -- hog hang
	await status_is '.runners[0] | .running == 1 and .queued == 49999'
	run highwater status
	[[ $output == *"every slot is taken (--jobs 1)"*" more" ]]
}

@test "a user sees only their own runners, and root sees all" {
	share_programs
	start exec -- hog mark mine hang
	await test -s mine
	highwater exec --user nobody -- hog mark theirs hang 3>&- &
	helper=$!
	await status_is '.runners | map(.user) | sort == ["nobody", "root"]'
	await status_is '.runners | map(.pid) == ['$helper']' "${UNPRIVILEGED[@]}"
}

@test "under sudo the runtime directory is written as the user, and a run does without it" {
	share_programs
	mkdir -m 755 guarded
	HIGHWATER_RUNTIME_DIR=$WORK/guarded/run SUDO_UID=65534 hw exec --verbose -- echo ran
	[[ $status == 0 && $output == ran && $stderr == *"cannot register in $WORK/guarded/run"* && -z $(ls guarded) ]]
}

@test "without the shared runtime directory, a user's runner is still found" {
	share_programs
	mkdir -m 1777 tmp
	# /tmp is covered, so everything is named from the current folder.
	run unshare --mount sh -c 'mount -t tmpfs -o mode=755 none /run && mount --bind tmp /tmp && exec "$@"' - \
		"${UNPRIVILEGED[@]}" env -u HIGHWATER_RUNTIME_DIR bin/highwater exec --quiet -- \
		bin/highwater status
	[[ $status == 0 && $output == "runner "*"(nobody, "* && -d tmp/highwater.65534 ]]
}

# with_own_run_and_tmp SCRIPT: /tmp is covered, so everything is named from the current folder
with_own_run_and_tmp() {
	mkdir -m 1777 tmp
	run unshare --mount env -u HIGHWATER_RUNTIME_DIR AS_USER="${UNPRIVILEGED[*]}" \
		sh -ec "mount -t tmpfs -o mode=755 none /run; mount --bind tmp /tmp; $1"
}

@test "no user can write in /run/highwater, even in one that a release has left open" {
	share_programs
	with_own_run_and_tmp 'bin/highwater exec -- true; $AS_USER test ! -w /run/highwater
		chmod 1777 /run/highwater; bin/highwater exec -- true; $AS_USER test ! -w /run/highwater'
	((status == 0))
	grep -q '^d /run/highwater 0755 root' "$ROOT/tools/packaging/tmpfiles.conf"
}

@test "root and the user find the user's runner, even if its folder's name is taken" {
	share_programs
	with_own_run_and_tmp 'mkdir -m 777 /tmp/highwater.65534; bin/highwater exec -- true; mkfifo -m 666 ready finish
		bin/highwater exec --user nobody -- sh -c ": >ready; : <finish" &
		: <ready; bin/highwater status --json >root; $AS_USER bin/highwater status --json >user; : >finish; wait
		bin/highwater exec --user nobody -- true'
	jq -es 'map(.runners | map(.user)) == [["nobody"], ["nobody"]]' root user
	[[ $status == 0 && $(find tmp -name 'highwater.65534.*' | wc -l) == 1 ]]
}

@test "a suspended runner is named, and viewers that never read hold nothing up" {
	start_crowded
	perl -MIO::Socket::UNIX -e 'push @all, IO::Socket::UNIX->new($ARGV[0]) || die for 1 .. 20; open F, ">stuck"; sleep' run/runner.* 3>&- &
	helper=$!
	await test -e stuck
	kill -STOP "$runner"
	await suspended "$runner"
	status_is '.runners[0].problem | test("does not answer")'
	kill -CONT "$runner"
	await status_is '.runners[0].running == 1'
	touch finish
	finish
	((status == 0))
}

@test "hostile names stay text in status, top and the metrics" {
	start run --metrics "$HOSTILE.prom" -- sh -c 'exec hog hang' - ::: "$HOSTILE"
	await status_is '.runners[0].jobs[0].name == "<b>\"x\\y\"\\x0a\\x1b[31m\\xe2\\x82 ) R 1"'
	highwater status >text
	(($(wc -l <text) == 5 && $(LC_ALL=C grep -c '[^[:print:]]' text) == 0))
	open_top
	await shows '<b>"x\\y"\\x0a\\x1b'
	await metric_is up 1
	(($(grep -c '^highwater_up{source="<b>_x_y__x0a_x1b\[31m_xe2_x82 ) R 1"} 1$' ./*.prom) == 1))
}

@test "top fits 80x24, scrolls, follows a resize and quits" {
	start run -j 30 -- hog mark started hang ::: {01..29} "$(printf '漢字%.0s' {1..10})-last"
	await has_lines 30 started
	open_top
	await shows 'lines 1 to 23 of 34'
	on_terminal send-keys End
	await shows ' (漢字){4}\.\.字(漢字){2}-last$'
	on_terminal resize-window -x 120 -y 40
	await shows '(漢字){10}-last'
	await shows "runner $runner"
	on_terminal resize-window -x 5 -y 2
	on_terminal send-keys q
	await test -s quit
	(($(<quit) == 0))
}

@test "top shows every name's end and every whole reason in 80 columns" {
	start run -j 2 --budget 100M --mem 80M -- hog hang ::: /a/long/path/that/all/of/the/items/have/in/common/sample-{1,2}.bam
	open_top
	await shows '1 +[0-9]+ running .* /a/long/path.*\.\..*/sample-1.bam$'
	await shows '2 +- queued .*/sample-2.bam$'
	[[ $(on_terminal capture-pane -p | tr -s ' \n' ' ') == *"expects 80 MiB; running jobs use or reserve too much of the budget (--budget)"* ]]
}

@test "top marks a paused job in colour, unless NO_COLOR is set" {
	start_crowded
	open_top NO_COLOR=
	await shows $'\e\\[33m'
	on_terminal respawn-pane -k env NO_COLOR=1 highwater top
	await eval "shows paused && ! grep -qE $'\e\\\\[3[0-7]m' screen"
	run --separate-stderr highwater top
	refused 255 "top needs a terminal"
}

@test "the metrics follow the run, are replaced whole, and pass promtool" {
	start_crowded --metrics batch.prom
	await grep -qsx 'highwater_jobs{source="batch",state="paused"} 1' batch.prom
	exec 7<batch.prom
	touch finish
	finish
	grep -q '^highwater_up.* 1$' <&7
	metric_is up 0
	metric_is jobs_done_total 3
	metric_is budget_bytes $((150 * MIB))
	[[ $(stat -c %a batch.prom*) == 644 ]]
	"$("$ROOT/tools/guest/unpack" prometheus prometheus)/usr/bin/promtool" check metrics <batch.prom
}

@test "a metrics file that cannot be written is refused, or reported once if that comes later" {
	hw exec --metrics missing/a.prom -- touch started
	refused 125 "--metrics: cannot write missing/a.prom: No such file"
	mkfifo pipe
	hw exec --metrics pipe -- touch started
	refused 125 "--metrics: pipe is not a regular file"
	[[ ! -e started ]]

	mkdir lost
	hw exec --metrics lost/a.prom -- mv lost elsewhere
	[[ $status == 0 && $(grep -c 'cannot write lost/a.prom' <<<"$stderr") == 1 ]]
}
