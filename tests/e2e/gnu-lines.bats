#!/usr/bin/env bats
# `highwater parallel`. tests/slow/gnu-lines.bats compares all the lines with GNU parallel.
# shellcheck disable=SC2154,SC2016

load helpers
load gnu-lines

@test "everyday lines of GNU parallel give the same stdout, files and status" {
	compare_lines '^\+ '
	((same >= 15))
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
