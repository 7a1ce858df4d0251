#!/usr/bin/env bats
# What highwaterd does before it guards. With --version it never gets that far, even if a check fails.
# shellcheck disable=SC2154

load helpers

parse() {
	run --separate-stderr highwaterd "$@" --version
}

@test "the daemon takes earlyoom's flags, and refuses its others by name" {
	parse -r 3600 -m 15,7.5 -s 100 -M 1048576 -S 2048,1024 -p -N /bin/true --avoid '(^|/)(init|X|sshd)$' --prefer a --ignore b --dryrun
	[[ $status == 0 && $output == "highwaterd "* ]]

	for flag in -n -g -d -v -k -i --syslog --sort-by-rss --ignore-root-user; do
		parse "$flag"
		refused 1 "^highwaterd: $flag is a flag of earlyoom's"
	done
}

@test "a bad value for the daemon is refused with its flag" {
	while read -r flag value problem; do
		parse "$flag" "$value"
		refused 1 "^highwaterd: $flag: .*$problem"
	done <<-'END'
		-m 100 more than 99
		-s ten not a percentage
		-M 1G not a number of KiB
		-N script not an absolute path
		--ignore ( not a regular expression
		--reserve 100 .
		--record-limit 1K at least 256K
	END
}

@test "the daemon links neither SQLite nor ncurses" {
	run ldd "$ROOT/build/highwaterd"
	[[ $output == *libbpf* && ! $output =~ sqlite|curses|tinfo ]]
}

@test "version 1 of the daemon's trace opens whole, and other settings decide otherwise" {
	sample=$ROOT/tests/fixtures/daemon-v1.jsonl
	run -0 highwater replay "$sample"
	[[ $output == *"suspect: "*"stopped runaway (pid "*"has gone after"* ]]
	run -0 highwater replay --reserve 1M "$sample"
	[[ $output != *stopped* ]]
	run -1 highwater replay --check --reserve 1M "$sample"
	run --separate-stderr highwater simulate "$sample"
	refused 255 'is a trace of highwaterd'
}
