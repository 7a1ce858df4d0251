#!/usr/bin/env bats
# bats file_tags=check
# What jobs print and write, and what highwater says about them.
# shellcheck disable=SC2154,SC2016

load helpers

@test "each job's stdout and stderr are printed whole, when it ends" {
	hw run -j 2 --quiet ::: 'echo a1; echo A >&2; hog mark a await b; echo a2' \
		'hog await a; echo b1; echo B >&2; hog mark b; echo b2'
	[[ $output == $'a1\na2\nb1\nb2' || $output == $'b1\nb2\na1\na2' ]]
	[[ $(sort <<<"$stderr" | xargs) == "A B" ]]
}

# bats test_tags=root
@test "a requeued job's output appears once, and its result is published once" {
	hw run -j 2 --budget 150M --output 'deep/{}.txt' -c '
		echo {} $HIGHWATER_ATTEMPT | tee -a {out}
		case {} in
		old) hog await young ramp 100 1 ;;
		young) hog first touch 100 mark young hang end ;;
		esac' ::: old young
	[[ $status == 0 && $(sort <<<"$output") == $'old 1\nyoung 2' ]]
	[[ $(<deep/young.txt) == "young 2" && $(find deep -type f | wc -l) == 2 ]]
}

@test "a failed job's output is printed, but its result is not published" {
	echo earlier >a.txt
	hw run --output {}.txt -c 'echo partial | tee {out}; : {}; exit 3' ::: a
	[[ $status == 1 && $output == partial && $stderr == *"a failed: exit status 3"* ]]
	[[ $(<a.txt) == earlier && -z $(find . -name '.highwater-*') ]]
}

@test "without {out} in the command, --output publishes stdout" {
	hw run --output '{/.}.txt' -- echo ::: x/a.in
	[[ -z $output && $(<a.txt) == x/a.in ]]
}

@test "a job that writes nothing to {out} has failed" {
	hw run --output {}.txt -- true {out} ::: a
	[[ $status == 1 && $stderr == *"wrote nothing to {out}"* ]]
	summary_is '.done == 0 and .failed == 1'
}

@test "one job cannot overwrite another's result" {
	hw run -j 1 --output '{/}' -- echo ::: x/a y/a
	[[ $status == 1 && $(<a) == x/a && $stderr == *"another job's result"* ]]
}

@test "the exit status counts failed jobs, up to 101" {
	hw run -- hog exit ::: 0 1 2
	((status == 2))
	hw run -- false < <(seq 150)
	((status == 101))
}

@test "--quiet leaves only errors, and --verbose adds each start and end" {
	hw run --quiet -- hog exit ::: 0 4
	[[ $stderr == "4 failed: exit status 4" ]]
	hw run --verbose -- true ::: a
	[[ $stderr == *$'\nstarted a\na done after '* ]]
}

# bats test_tags=root
@test "the first line gives the budget and its origin, and the last the totals" {
	hw run -j 2 --reserve 100M -- true ::: a b
	[[ ${stderr_lines[0]} =~ ^budget\ .*\(--budget\ 75%\ of\ .*\ available.*,\ less\ 100\ MiB\ reserve\),\ 2\ jobs\ at\ a\ time,\ BPF\ sensor$ ]]
	[[ ${stderr_lines[-1]} == "2 jobs: 2 done. "* ]]
	trace_has '.[0] | (.available_bytes - .reserve_bytes) * 0.75 - .budget_bytes | fabs < 2'
}

# bats test_tags=root
@test "--summary has the totals" {
	hw run --budget 300M --state elsewhere/state -- hog touch 100 exit ::: 0 1
	summary_is '.jobs == 2 and .done == 1 and .failed == 1 and .too_big == 0 and .stops == 0 and
		.sensor == "bpf" and (.budget_bytes | mib == 300) and (.peak_bytes | mib > 98) and
		.wall_s > 0 and .cpu_s > 0 and .lost_cpu_s == 0'
	[[ -d elsewhere/state && ! -e .highwater ]]
}

@test "opening /dev/stdout or /dev/stderr loses nothing that was written before" {
	hw run --quiet -c 'echo first >&2; echo {} >/dev/stderr; seq 50000; echo {} | tee /dev/stdout' ::: a
	[[ $stderr == $'first\na' && $output == "$(seq 50000)"$'\na\na' ]]
	hw run --output {} -c 'echo first; echo {} >/dev/stdout' ::: a
	[[ $(<a) == $'first\na' ]]
}

@test "under a low limit on open files, every job finishes on fewer slots" {
	ulimit -n 64
	hw run -k -j 200 --mem 2M -c 'sleep 0.02; echo {}' ::: {1..40}
	[[ $status == 0 && $output == "$(seq 40)" ]]
	[[ $(grep -c 'at a time, not 200: the limit of 64 open files' <<<"$stderr") == 1 ]]
}

@test "a folder is published in place of an earlier one" {
	for round in first second; do
		hw run --output 'o/{}' -c "mkdir {out} && touch {out}/$round" ::: a
		[[ $status == 0 && $(find o | sort | xargs) == "o o/a o/a/$round" ]]
	done
}

@test "two spellings of one path, or a path inside another, are one result" {
	mkdir o
	ln -s . o/link
	hw run -j 1 --output 'o/{}' -- echo ::: a ./a link/a b/../a
	[[ $status == 3 && $(<o/a) == a ]]
	hw run -j 1 --output 'p/{}' -c 'mkdir {out}; : {}' ::: d/e d f f/g
	[[ $status == 2 && -d p/d/e && ! -e p/f/g ]]
}

@test "an item cannot lead a result out of the template's folder" {
	mkdir -p deep/er
	cd deep/er
	hw run --output 'o/{}' -c 'echo {} | tee -a ran' ::: ../../x a/../../y '' .. a/../b
	[[ $status == 4 && $stderr == *"'o/../../x' is outside the folder"* && $stderr == *"'o/' names no file"* ]]
	[[ $(<ran) == a/../b && -e o/b && ! -e ../x && ! -e y ]]
	hw run --output '{}.out' -- echo ::: ../x
	[[ $status == 0 && -e ../x.out ]]
}

@test "{out} holds after the job has changed its folder" {
	mkdir w
	hw run --output 'o/{}' -c 'cd w && echo {} >{out}' ::: a
	[[ $status == 0 && $(<o/a) == a ]]
	hw run --workdir 'made/{}' --output 'o/{}' -c 'basename $PWD >{out}; : {}' ::: b
	[[ $status == 0 && $(<o/b) == b ]]
}

@test "no output may replace an input" {
	echo a >list
	ln list alias
	for flag in --joblog --summary --record --metrics; do
		hw run "$flag" alias -a list -- echo
		refused 255 "$flag would write over alias, which is also the input list"
	done
	hw run --joblog ./list -- cat <list
	refused 255 "which is also the input stdin"
	hw run --joblog list -- cat ::: other ./list
	refused 255 "which is also one of the items"
	hw run --joblog summary -- echo ::: a
	refused 255 "--summary would write over summary, which is also the file of --joblog"
	hw run --output list -a list -- echo b
	[[ $status == 1 && $stderr == *"would replace list"* && $(<list) == a ]]
}

@test "when a job deletes the state folder, all output is printed and the cause is named" {
	hw run -k -j 4 --output 'o/{}' -c 'echo {} | tee {out}; [ {} != 1 ] || { hog await o/3; rm -rf .highwater; }; echo err{} >&2' ::: {1..12}
	[[ $status == 255 && $output == "$(seq 12)" && $(grep -c ^err <<<"$stderr") == 12 && $(cat o/* | sort -n) == "$output" ]]
	[[ $(grep -c 'highwater:' <<<"$stderr") == 1 && $stderr == *"the state folder .highwater was deleted"* ]]
}

@test "git clean leaves the state folder alone" {
	git init -q
	highwater run -c 'git clean -fdq; echo {}' ::: a
	[[ -z $(git status --porcelain) && -d .highwater ]]
}

@test "--results keeps each job's output in files, and --tagstring and --nice apply" {
	hw run --results r -c 'echo {}; echo e >&2; exit {}' ::: 0 3
	[[ $status == 1 && -z $output && $(cat r/1/3/{stdout,stderr,seq}) == $'3\ne\n2' ]]
	hw run -j 1 --results 's/{/}' -- echo ::: x/a y/a
	[[ $status == 1 && $(<s/a) == x/a ]]
	rm s/a
	hw run --resume --results 's/{/}' -- echo ::: x/a
	[[ $stderr == *"the stdout of 'x/a' in s/{/} is missing"* ]]
	hw run --results 's/{}' -- echo ::: ../up
	[[ $status == 1 && ! -e up ]]
	hw run --tagstring '{#}\t{.}' --nice 19 -n0 nice ::: a.b
	[[ $output == $'1\t\t19' ]]
}

@test "--output never replaces a named pipe" {
	mkfifo pipe
	hw run --output pipe -- echo ::: a
	[[ $status == 1 && $stderr == *"would replace pipe, which is a pipe"* && -p pipe ]]
}
