#!/usr/bin/env bats
# `highwater parallel`. tests/slow/gnu-lines.bats compares all the lines with GNU parallel.
# shellcheck disable=SC2154,SC2016

load helpers

@test "env_parallel gives jobs the variables, functions and aliases of each shell" {
	mkdir -p link .parallel
	touch .parallel/will-cite
	ln -s "$ROOT/build/highwater" link/parallel
	cat >script <<-'END'
		. "$(command -v env_parallel.$1)"
		dir="/some 'where"
		greet() { echo "hello $1"; }
		alias shout='echo HEY'
		env_parallel --env dir 'echo rm -r $dir/{}' ::: a
		env_parallel 'shout {}; greet {}' ::: "it's"
		echo "status $?"
	END
	for shell in bash dash zsh ksh mksh; do
		HOME=$WORK "$shell" script "$shell" >theirs
		HOME=$WORK PATH=$WORK/link:$PATH "$shell" script "$shell" >ours
		diff theirs ours
		[[ $(<ours) == "rm -r /some 'where/a"$'\n'"HEY it's"* ]]
	done

	run --separate-stderr env "PATH=$WORK/link:$PATH" bash -c '. env_parallel.bash; parset result echo ::: a'
	refused 255 'not supported.* parset'
}

@test "with --pipe -N, an empty record at the start of a block is not counted, as in GNU parallel" {
	printf '\na\n\n\nb\nc\n\n' >input
	for count in 1 2; do
		HOME=$WORK parallel --will-cite -k --pipe -N $count wc -c <input >theirs
		highwater parallel -k --pipe -N $count wc -c <input | diff theirs -
	done
	[[ $(highwater run --quiet -k --pipe -N 1 wc -c <input | xargs) == "1 2 1 1 2 2 1" ]]
}

@test "what a job leaves at PARALLEL_TMP is removed when the job ends" {
	hw parallel -j 1 --wd elsewhere --state state ::: 'mkdir $PARALLEL_TMP && touch $PARALLEL_TMP/file && echo $PARALLEL_TMP >name' \
		"timeout $PATIENCE_S sh -c 'while [ -e \$(cat name) ]; do sleep 0.02; done'"
	[[ $status == 0 && $(<elsewhere/name) == "$WORK"/state/* ]]
}

@test "a line of GNU parallel runs within the budget, and a stopped job's output appears once" {
	hw parallel -k -j 2 --budget 150M --joblog joblog 'echo {} $HIGHWATER_ATTEMPT;
		case {} in
		old) hog await young ramp 100 1 ;;
		young) hog first touch 100 mark young hang end ;;
		esac' ::: old young
	[[ $status == 0 && $output == $'old 1\nyoung 2' && $stderr == *"stopped young"*"2 jobs: 2 done"* ]]
	[[ $(cut -f 1 joblog | xargs) == "Seq 1 2" && ! -e .highwater ]]
}

@test "after a kill, parallel --resume runs each job whose output was not printed" {
	batch=(-k -j 2 --joblog joblog '[ {} != b ] || hog await go; hog mark ran-{} say {}' ::: a b c)
	TMPDIR=$WORK start parallel "${batch[@]}"
	await test -s ran-c
	await has_lines 2 joblog
	kill -KILL "$runner"
	touch go
	hw parallel --resume "${batch[@]}"
	[[ $(<out) == a && $output == $'b\nc' ]]
}

@test "parallel warns of a list from Windows, which it reads as GNU parallel does" {
	hw parallel echo <<<$'a\r'
	[[ $output == $'a\r' && $stderr == "warning: stdin has a line that ends with CR"* ]]
}

@test "--bar and --eta end with a line for the whole batch" {
	hw parallel --bar true < <(seq 3)
	[[ $stderr == *"100% [####################] 3 done"* ]]
	hw parallel --eta true ::: a
	[[ $stderr == *"1 done, 0 running"* ]]
}
