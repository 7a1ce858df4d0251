#!/usr/bin/env bats
# bats file_tags=poll:slow
# However a step or highwater ends, the next plain make gives what a clean build gives.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

# A compiler that has written half of its output when it marks `half`, and waits there.
half_done_project() {
	stand_in cc 'echo half >$2; [[ -e whole ]] || hog mark half "${@:3}" hang; echo whole >>$2'
	printf 'all: direct wrapped generated\ndirect:\n\ttools/cc -o $@ $(STEPS)\nwrapped:\n\ttools/cc -o $@ $(STEPS) && true\n' >Makefile
	printf 'generated:\n\t{ echo half; [ -e whole ] || hog mark half hang; echo whole; } >$@\n' >>Makefile
}

next_make_is_clean() {
	await all_gone half
	touch whole
	make -s
	[[ $(cat direct wrapped generated | xargs) == "half whole half whole half whole" ]]
	rm half whole direct wrapped generated
}

start_half_way() {
	start build -j 2 -- sh -c 'echo $$ >tool; exec make -j'
	await has_lines 3 half
}

# bats test_tags=slow
@test "when highwater, its reaper or both are killed, no output that was cut short looks finished" {
	half_done_project
	for victims in runner reaper 'runner reaper'; do
		start_half_way
		declare -A pids=([runner]=$runner [reaper]=$(ps -o ppid= -p "$(<tool)"))
		for victim in $victims; do
			kill -STOP "${pids[$victim]}"
		done
		for victim in $victims; do
			kill -KILL "${pids[$victim]}"
		done
		finish
		await all_gone tool
		next_make_is_clean
	done
}

@test "when highwater gets SIGTERM, or a step's client is killed, no such output looks finished" {
	half_done_project
	start_half_way
	kill -TERM "$runner"
	finish
	next_make_is_clean

	start build -- make wrapped
	await test -s half
	helper=$(<half)
	until [[ $(<"/proc/$helper/comm") == hw-step ]]; do
		helper=$(ps -o ppid= -p "$helper" | xargs)
	done
	kill -KILL "$helper"
	finish
	await test ! -e wrapped
}

# bats test_tags=check
@test "a link that is too big leaves no output, however that is spelled" {
	stand_in cc 'echo half >$OUT; hog touch 60 hang'
	echo "x.o '-o' \"my app\"" >inner
	echo @inner >arguments
	for spelling in 'my app:@arguments' app:-oapp app:--output=app app:-Wl,-o,app a.out:x.o 'y.o:-c x.c sub/y.c' 'x.d:-MMD -c x.c'; do
		# shellcheck disable=SC2086
		OUT=${spelling%%:*} hw build --budget 30M -- sh -c 'tools/cc "$@"; echo $?' - ${spelling#*:}
		[[ $status == 137 && $output == 137 && ! -e ${spelling%%:*} ]]
	done
}

@test "an output that cannot be removed, or that the caller has opened, is left out of date" {
	touch -d '1 hour ago' named inner source
	touch source
	printf 'named: source\n\thighwater submit -- sh -c "echo half >\\$$2; hog touch 60 hang" - -o $@ && true\n' >Makefile
	printf 'inner: source\n\thighwater submit -- sh -c "echo half >$@; hog touch 60 hang" && true\n' >>Makefile
	printf 'outer: source\n\thighwater submit -- hog touch 60 hang >$@ && true\n' >>Makefile
	hw build -j 1 --budget 30M -- make -k named inner outer </dev/null
	summary_is '.too_big == 3'
	for target in named inner outer; do
		[[ -e $target ]]
		run -1 make -q $target
	done
}

@test "a recipe that hides a compiler's death fails the build, and its target is left out of date" {
	stand_in cc 'echo half; hog touch 60 hang'
	touch source
	printf 'piped: source\n\ttools/cc -E source | cat | sed s/a/b/ >$@\n' >Makefile
	hw build --budget 30M -- make </dev/null
	[[ $status == 137 && $stderr == *"ended with 0, but 1 of its processes did not fit"* && -e piped ]]
	run -1 make -q
}
