#!/usr/bin/env bats
# What Linux 5.14 to 5.18 do differently, imitated on this kernel, and BPF failing after the start.
# shellcheck disable=SC2154

load helpers

fell_back() {
	[[ $(grep -c 'BPF has failed .* goes on with the poll sensor' log) == 1 ]] && summary_is '.sensor == "poll"'
}

@test "where every bpf() call needs CAP_BPF, a run that has given up root keeps its BPF sensor" {
	share_programs
	sabotage linux-5
	hw run --user nobody -j 1 --mem 100M ::: 'hog shared 60 fork 1 read say whole' 'hog touch 200 hang'
	[[ $status == 1 && $output == whole ]]
	summary_is '.sensor == "bpf" and .done == 1 and .stops == 1'
}

@test "without CAP_SYS_ADMIN, BPF loads on a kernel that lacks folios and an optional tracepoint" {
	without_kernel_types folio btf_trace_mark_victim
	"${LIKE_THE_UNIT[@]}" highwater exec --sensor bpf -- true
}

@test "if BPF is refused once root is given up, the run polls" {
	share_programs
	sabotage linux-5
	run setpriv --bounding-set -bpf highwater run --user nobody --summary summary --mem 64M -- hog heavy-hangs items ::: light heavy-200
	echo "$output" >log
	((status == 1))
	fell_back
	summary_is '.done == 1 and .stops == 1'
}

@test "if BPF fails before a job's start, polling guards that job and the one that runs" {
	sabotage
	mkfifo lines
	exec 5<>lines
	INPUT=lines start run -j 2 --mem 64M 5>&-
	echo 'hog touch 40 mark pid await go touch 40 hang' >&5
	await test -s pid
	touch broken-bpf
	echo 'hog touch 40 mark go sleep 100 say fits' >&5
	exec 5>&-
	finish
	[[ $status == 1 && $(<out) == fits ]]
	fell_back
	logged 'past its cap of 64 MiB'
}

@test "if BPF fails while it has processes suspended, they are resumed" {
	sabotage
	unleash "--mem 100M --margin 10M" shared 60 fork 3 mark children read exit 0
	await has_lines 3 children
	while read -r child; do
		await suspended "$child"
	done <children

	touch broken-bpf
	kill -CONT "$runner"
	finish
	((status == 0))
	fell_back
}
