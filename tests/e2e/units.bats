#!/usr/bin/env bats
# bats file_tags=poll
# The processes of a build that no hook has made steps.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

# rules COUNT 'RECIPE': a Makefile with that many ready targets
rules() {
	printf '.PHONY: all\nall: $(shell seq %s)\n%%:\n\t@%s\n' "$1" "$2" >Makefile
}

# The budget holds, to within the default margin.
stayed_within() {
	summary_is "(.peak_bytes | mib) <= $1 + 32"
}

# bats test_tags=check,guest
@test "eight processes that each need nearly half the budget all finish, and each runs once" {
	rules 8 'hog mark started ramp 70 1 sleep 50 mark ended'
	hw build --budget 160M -- make -j8
	((status == 0))
	[[ $(wc -l <started) == 8 && $(wc -l <ended) == 8 ]]
	summary_is '.stops == 0 and .units >= 8'
	[[ $(highwater report) == *"$(jq .units summary) large processes"* ]]
	stayed_within 160
	highwater replay --check trace
}

@test "they do so without root, and where ptrace is forbidden" {
	rules 6 'hog ramp 70 1 sleep 50 mark ended'
	share_programs
	run "${UNPRIVILEGED[@]}" highwater build --state state --summary summary --budget 160M -- make -j6
	((status == 0))
	stayed_within 160
	run "$ROOT/build/workloads/forbid" ptrace "${UNPRIVILEGED[@]}" highwater build --state state --summary summary --budget 160M -- make -j6
	((status == 0))
	stayed_within 160
	has_lines 12 ended
}

@test "with ample memory nothing is paused or rewound" {
	c_project p
	rules 4 'hog touch 80 sleep 100'
	hw build --budget 3G -- env -i "PATH=$PATH" sh -c 'make -j & make -j -C p && wait $!'
	((status == 0))
	summary_is '.parks == 0 and .rewinds == 0 and .units > 0'
	trace_has 'did("pause") == []'
}

@test "forks that share their parent's memory count it once" {
	hw build --budget 300M -- hog touch 100 fork 6 ramp 60 1 sleep 50 mark ended
	((status == 0))
	has_lines 6 ended
	stayed_within 300
}

# bats test_tags=guest
@test "compilers that no hook has caught are rewound, and give the same files" {
	c_project p
	make -s -C p 2>/dev/null
	mkdir bare
	mv p/*.o p/program bare
	hw build --budget 90M -- env -i PATH=/usr/bin make -s -j -C p
	((status == 0))
	summary_is '.rewinds > 0 and .jobs == 0'
	for file in bare/*; do
		cmp "$file" "p/${file##*/}"
	done
	highwater replay --check trace
}

@test "a process that does not fit is the only one ended, and is named with its size and the cure" {
	printf 'all: a b big c\nbig:\n\t@hog ramp 400 1\na b c:\n\t@hog ramp 40 1 mark ended\n' >Makefile
	hw build --budget 160M -- make -k -j
	((status == 2))
	[[ $stderr =~ "hog ramp 400 1 "(is too big|does not fit)": it reached "[0-9]+" MiB".*"Raise --budget" ]]
	[[ $stderr != *"make is too big"* ]]
	has_lines 3 ended

	hw build --budget 160M -- sh -c 'hog touch 400; true'
	[[ $status == 137 && $stderr == *"its results may be wrong"* ]]
}

@test "the two ends of a pipe, and the holder of a lock, are let go when others wait for them" {
	rules 4 "perl -e '\$\$x = q(x); \$\$x x= 40e6; print \$\$x' | perl -e '\$\$x = q(x); \$\$x x= 40e6; \$\$n += length while read STDIN, \$\$_, 1e5; print qq(\$\$n\\n)' >>lengths"
	hw build --budget 260M -- make -j
	((status == 0))
	[[ $(uniq -c lengths) =~ ^\ *4\ 40000000$ ]]

	rules 4 "perl -e '\$\$x = q(x); \$\$x x= 30e6; open L, q(>lock); flock L, 2; \$\$y = q(y); \$\$y x= 50e6; print qq(ok\\n)' >>locked"
	hw build --budget 220M -- make -j
	((status == 0))
	has_lines 4 locked
}

@test "writers of files in memory take turns too" {
	rules 6 'hog memfd 60 sleep 100 mark ended'
	hw build --budget 200M -- make -j
	((status == 0))
	has_lines 6 ended
}

@test "forks that copy their parent's pages take turns too" {
	hw build --budget 200M -- hog touch 50 fork 6 rewrite 50 sleep 100 mark ended
	((status == 0))
	has_lines 6 ended
}

@test "a paused process handles SIGTERM" {
	printf 'all: old young\nold:\n\t@%s\nyoung:\n\t@%s\n' 'hog touch 80 mark held cycle 1 0' \
		'hog await held on-term mark handled exit 0 end mark pid touch 100 hang' >Makefile
	start build --budget 160M -- make -j
	await grep -qs '"do":"pause"' trace
	await parked "$(<pid)"
	kill -TERM "$(<pid)"
	await test -s handled
}

@test "workers that the command does not wait for finish their work, and a server that it leaves is stopped" {
	hw build --budget 160M --grace 300ms -- sh -c 'hog touch 10 mark server hang &
		for _ in 1 2 3; do perl -e "\$x = q(x); \$x x= 50e6; \$x =~ tr/xy/yx/ until (times)[0] > 0.6; print qq(ok\n)" >>ended & done'
	((status == 0))
	has_lines 3 ended
	gone "$(<server)"
}

@test "a pipeline of twelve steps does not wait for --max-wait" {
	seq 200000 >in
	hw build --max-wait 1h -- sh -c "cat in $(printf '| highwater submit -- cat %.0s' {1..12}) >out"
	((status == 0))
	cmp in out
}

@test "make -j with 600 ready steps is held, and stays within the budget" {
	mkdir quick
	ln -s "$(command -v hog)" quick/cc
	rules 600 'quick/cc sleep 2'
	hw build -j 1 --budget 32M --margin 8M -- make -j
	((status == 0))
	summary_is '.done == 600 and (.peak_bytes | mib) <= 40'
	trace_has 'did("hold_spawners") != [] and (map(.waiting_steps) | max) < 200'
}

@test "make -j finishes when each compiler has a wrapper that waits for it" {
	echo 'int x;' >x.c
	rules 60 "perl -e '\$\$x = q(x); \$\$x x= 4e6; exit !!system @ARGV' gcc -c x.c -o \$@.o"
	hw build --budget 100M -- make -j
	((status == 0))
	summary_is '.done == 60'
	stayed_within 100
}

@test "SIGTERM ends paused and rewound processes too, and so does the runner's death" {
	rules 4 "hog touch 60 await $WORK/never </dev/null"
	for signal in TERM KILL; do
		start build --budget 160M --step hog -- env -i "PATH=$PATH" make -j
		await grep -qs '"do":"requeue"' trace
		pgrep -f "^hog .* $WORK/never" >pids
		has_lines 3 pids
		kill -"$signal" "$runner"
		finish
		await all_gone pids
		rm trace
	done
}
