#!/usr/bin/env bats
# bats file_tags=check
# Where items come from, and how they reach the command.
# shellcheck disable=SC2154,SC2016

load helpers

@test "items come from :::, -a and stdin alike" {
	printf 'a\nb c\n' >list
	[[ $(highwater run -j 1 -- printf '[%s]' ::: a 'b c') == '[a][b c]' ]]
	[[ $(highwater run -j 1 -a list -- printf '[%s]') == '[a][b c]' ]]
	[[ $(printf 'a\nb c\n' | highwater run -j 1 printf '[%s]') == '[a][b c]' ]]
}

@test "with no command, each line is one" {
	hw run -j 1 <<<$'echo one | tr a-z A-Z\necho {} two'
	[[ $output == $'ONE\n{} two' ]]
}

@test "a list as Windows or an editor saves it gives the same items" {
	printf '\xef\xbb\xbfa\r\n\r\n  \nb c\r\nd' >list
	hw run -j 1 -a list -- printf '[%s]'
	[[ $output == '[a][b c][d]' ]]
}

@test "placeholders" {
	hw run -j 1 -- echo {} {1} {.} {/} {//} {/.} '{#}' '{%}' ::: x.d/y.tar.gz z
	[[ ${lines[0]} == 'x.d/y.tar.gz x.d/y.tar.gz x.d/y.tar y.tar.gz x.d y.tar 1 1' ]]
	[[ ${lines[1]} == 'z z z z . z 2 1' ]]
}

@test "an item stays text in shell text, inside any quotes" {
	local item=$'a  $(touch x) `touch x` \' " \\ * ;\n\xff'

	hw run -c "printf '[%s]' {} \"{}\" '{}' \"\$(printf %s {})\"" ::: "$item"
	[[ $output == "[$item][$item][$item][$item]" && ! -e x ]]
}

@test "one word with spaces is shell text, unless it names a program" {
	printf '#!/bin/sh\necho program "$1"\n' >'my tool'
	chmod +x 'my tool'
	[[ $(highwater run 'echo {} | tr a-z A-Z' ::: a) == A ]]
	[[ $(highwater run './my tool' ::: a) == 'program a' ]]
	[[ $(highwater run echo '{} | tr' ::: a) == 'a | tr' ]]
}

@test "-j is the most that run at a time" {
	start run -j 3 -- hog mark pids await ::: go go go go go
	await has_lines 3 pids
	touch go
	finish
	trace_has '[foreach .[].do as $do (0; . + ({start: 1, finish: -1}[$do // ""] // 0))] | max == 3'
}

@test "jobs get their share and attempt, no stdin, and the caller's other files" {
	hw run -j 4 --budget 400M -c 'echo $HIGHWATER_SHARE_BYTES $HIGHWATER_ATTEMPT; cat; cat {}' ::: <(echo passed) <<<stolen
	[[ $output == "$((100 * MIB)) 1"$'\npassed' ]]
}

@test "no items is no work, and no error" {
	hw run -- false </dev/null
	((status == 0))
	summary_is '.jobs == 0'
}

@test "a list with an overlong line or NUL bytes is refused before anything runs" {
	{ echo first && head -c 200000 /dev/zero | tr '\0' x; } >long
	hw run -a long -- touch
	refused 255 'long:2: the line is longer than the limit of 128000 bytes'

	printf 'first\n' | iconv -t UTF-16 >wide
	hw run -a wide -- touch
	refused 255 'wide:1: .*UTF-16'
	[[ ! -e first ]]
}

@test "names in messages are escaped" {
	hw run -- false ::: $'a\n\e[2J\xffé'
	[[ $stderr == *'a\x0a\x1b[2J\xffé failed: exit status 1'* ]]
	highwater replay --check trace
}

@test "a list that is cut short or rewritten during the run still gives all its items" {
	seq -f '%02000.0f' 200 >list
	hw run -k -n 10 -a list -c ': >list; printf "%s\n" {}'
	[[ $status == 0 && $output == "$(seq -f '%02000.0f' 200)" ]]
}

@test "an item that cannot stay text is refused before anything runs, with the safe form" {
	hw run -c 'touch ran; echo $(({} + 1))' ::: 1 'a[$(touch x)]'
	refused 255 "would not stay text .* pass it as an argument: sh -c"
	[[ ! -e ran ]]
	hw run -k -c 'echo $(({} + 1))' < <(printf '1\n$(touch x)\n2\n')
	[[ $status == 1 && $output == $'2\n3' && $stderr == *"would not stay text"* && ! -e x ]]
}

@test "a dry run prints commands that do the same" {
	highwater run --dry-run -c "d=x; echo {}>out; trap 'echo \$d{} {} >>out' EXIT" ::: 1 | sh
	[[ $(<out) == $'1\nx1 1' ]]
}

@test "a line that will not do what its author means gets a warning" {
	hw run -c 'false &> log' ::: a
	[[ $stderr == *"warning: /bin/sh does not know &>"*"--shell bash"* ]]
	hw run <<<'echo {1..3}'
	[[ $stderr == *"warning: /bin/sh does not know {A..B}"* ]]
	hw run --shell bash -c 'false {} &> log' ::: a
	[[ $status == 1 && $stderr != *warning* ]]
	hw run echo {} '|' wc ::: a
	[[ $output == 'a | wc' && $stderr == *"warning: '|' is passed to echo"* ]]
	hw run -q echo {} '>' ::: a
	[[ $stderr != *warning* ]]
}

@test "an exported function runs under parallel or --shell bash, which run names as the fix" {
	# shellcheck disable=SC2317
	greet() { echo "hello $1"; }
	export -f greet
	hw run greet ::: a
	refused 255 "function of bash. Use 'highwater parallel', or add --shell bash"
	hw run -c 'true && greet {}' ::: a
	[[ $stderr == *"warning: greet is a function of bash"* ]]
	[[ $(highwater run --shell bash greet ::: 'a b') == 'hello a b' ]]
	[[ $(highwater parallel greet ::: 'a b') == 'hello a b' ]]
}

@test "a chunk whose columns the command names is never split" {
	hw run -n 2 --mem 20M -c 'hog touch {1} {2}' ::: 50 hang
	((status == 1))
	summary_is '.jobs == 1'
}

@test "--pipe gives a requeued job its block again, and keeps only a few blocks" {
	seq 40000 >input
	hw run -k -j 2 --pipe --block 10K --mem 20M --grow 4 --safe-to-repeat -c \
		'until [ $(find .highwater -name "block-*" 2>/dev/null | wc -l) -le 12 ]; do sleep 0.01; done
		cat; [ {#} != 3 ] || hog first touch 40 hang end' < <(cat input)
	[[ $status == 0 && $output == "$(<input)" && -z $(find .highwater -name 'block-*') ]]
	summary_is '.stops == 1 and .jobs == 23'
}
