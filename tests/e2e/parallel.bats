#!/usr/bin/env bats
# The same command lines under GNU parallel and highwater.
# shellcheck disable=SC2154,SC2016

load helpers

# agree ARGUMENT...: on stdout and the exit status
agree() {
	local theirs=0 ours=0

	HOME=$WORK PARALLEL_SHELL=/bin/sh parallel --will-cite "$@" <"${INPUT:-/dev/null}" >theirs 2>/dev/null || theirs=$?
	highwater run "$@" <"${INPUT:-/dev/null}" >ours 2>log || ours=$?
	diff theirs ours
	((theirs == ours))
	[[ -s ours || $ours != 0 ]]
}

@test "several sources give every combination" {
	printf 'x\ny z\n' >list
	agree -k echo {2} {1} {} ::: a b ::: 1 2
	agree -k echo :::: list list ::: 1 2
	agree -k -a list -a list echo {-1}
	agree -k ::: echo printf ::: a b
}

@test "-k, --tag and --line-buffer" {
	agree -j 3 -k 'sleep {}; echo {}' ::: 0.3 0.1 0
	agree -k --tag 'printf "one\ntwo"; :' ::: a 'b c'
	agree -k --tag --line-buffer 'echo {2}; echo {1}' ::: a b ::: c
}

@test "-n, and the placeholders over several items" {
	agree -k -n 2 echo '{#}' pre{}post {.} {2} ::: a.x b.y c.z
	agree -k -n 2 --tag 'printf "[%s]\n" {/}' ::: 'd/a b' c d
}

@test "-0 and --colsep" {
	printf 'a b\0\0c\nd\0\xef\xbb\xbfe\r' >input
	INPUT=input agree -k -0 'printf "[%s]" {}'
	printf 'a, b,c\nd,e f\n' >input
	INPUT=input agree -k --colsep , echo {2}-{1} {3}
	agree --colsep '\t' --tag echo {2} ::: $'a\tb c'
}

@test "--dry-run" {
	agree -k --dry-run echo {} {/.} ::: a/b.c "it's" '$(id)' ''
	agree -k --dry-run --tag 'gzip <{} >{}.gz' ::: 'a b'
	[[ ! -e .highwater ]]
}

@test "--retries and --timeout" {
	agree --retries 3 'echo {} >>tries; echo out; false' ::: a
	(($(wc -l <tries) == 6))
	agree --timeout 1 sleep ::: 1000 2000
	agree -k --timeout 1000 echo ::: a b
}

@test "--halt" {
	for halt in now,fail=1 soon,fail=2 soon,fail=40% now,success=2 now,done=3 never; do
		agree -j 1 --halt $halt 'echo {}; exit {}' ::: 0 3 0 4 5
	done
	hw run -j 2 --halt now,fail=1 ::: 'hog mark pid hang' 'hog await pid exit 7'
	((status == 7))
	all_gone pid
	hw run -k -j 2 --halt now,fail=1 ::: 'hog hang' 'echo why; false'
	[[ $output == why ]]
}

@test "--joblog has parallel's columns, and then the peak and the stops" {
	HOME=$WORK parallel --will-cite -j 1 --joblog theirs 'echo {}; exit {}' ::: 0 3 || true
	hw run -j 1 --joblog ours 'echo {}; exit {}' ::: 0 3
	diff <(cut -f 1,2,5-9 theirs) <(cut -f 1,2,5-9 ours)

	hw run --joblog ours --mem 40M --grow 2 -- hog touch ::: 50
	awk -F '\t' "NR == 1 && \$10 \$11 != \"PeakBytesStops\" || NR == 2 && (\$10 < 49 * $MIB || \$11 != 1) { exit 1 }" ours
}

@test "--line-buffer prints lines while the job runs" {
	start run --line-buffer -c 'printf "whole\npart"; hog await {}' ::: finish
	await test -s out
	[[ $(<out) == whole ]]
	touch finish
	finish
	[[ $(<out) == $'whole\npart' ]]
}

@test "odd items run as the user meant" {
	printf '\xef\xbb\xbf-n\r\n\r\n"a b"\n$(touch x)\n\xff\xfe' >list
	highwater run -k -a list -c 'printf "[%s]" {}' >out
	printf '[-n]["a b"][$(touch x)][\xff\xfe]' | cmp - out
}

@test "a batch is cut down to what a command line holds" {
	seq -f 'item %050g' 6000 >list
	highwater run -k -n 100000 -a list -c 'printf "%s\n" {}' | cmp - list
}

@test "run takes the other flags of GNU parallel where they do not clash" {
	printf 'x,y\n1,a.b\n' >table
	agree -k -P 2 -I @ echo @ ::: a b :::+ 1 2 3
	agree -k --link --delay 0.01 --will-cite echo ::: a b c ::: 1 2
	agree -k -j 2 -X echo pre{}post ::: a 'b c' d
	agree -k -j 2 -m 'echo pre{}post' ::: a b c
	agree -k -N 2 echo {2} pre{} ::: a b c d
	agree -k --header : --colsep , -a table echo {y.} {x}
	INPUT=table agree -k -d , -q printf '[%s]'
	INPUT=table agree -k --pipe -N 1 wc
}
