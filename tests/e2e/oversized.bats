#!/usr/bin/env bats
# bats file_tags=check
# Files and patterns that would take any amount of memory are refused in little.
# shellcheck disable=SC2154

load helpers

# in_little_memory COMMAND...: as `run`, and fails if the command's peak passes 100 MiB
in_little_memory() {
	run --separate-stderr prlimit --data=$((1500 * MIB)) /usr/bin/time -q -o peak -f %M "$@"
	(($(<peak) < 100 * 1024))
}

@test "a huge file without a newline is refused wherever it is named" {
	truncate -s 600M huge
	mkdir state
	ln huge config
	ln huge state/incidents.jsonl
	ln huge "state/incidents-$EUID.jsonl"
	while IFS='|' read -r words cause; do
		read -ra command <<<"$words"
		in_little_memory "${command[@]}"
		refused 255 "$cause"
	done <<-'END'
		highwater run --sensor poll --cgroups off --manifest huge|huge:1: .*NUL
		highwater run --dry-run --csv -a huge echo|huge:1: .*NUL
		highwater parallel --dry-run --resume --joblog huge echo ::: a|huge:1: .*limit of 4 MiB
		highwater simulate --profiles huge|huge:1: .*limit of 4 MiB
		highwater incidents --state state|jsonl:1: .*limit of 4 MiB
		highwater replay huge|not a highwater trace
		env PARALLEL_ENV=huge highwater parallel --dry-run echo ::: a|limit of 128 KiB
		env PARALLEL_HOME=. highwater parallel echo ::: a|limit of 64 KiB
	END
}

@test "a huge job number in a joblog costs no memory" {
	printf '%s\t:\t1\t1\t0\t0\t0\t0\ttrue\n' 4294967295 3 1 >joblog
	in_little_memory highwater parallel --dry-run --resume --joblog joblog echo ::: a b c
	[[ $output == 'echo b' ]]
}

@test "a pattern that is too costly to compile or to match is refused" {
	for pattern in '(a{1000}){1000}{100}' '((a{1000}){1000}){100}'; do
		in_little_memory highwater run --dry-run --colsep "$pattern" echo ::: a
		refused 255 '^highwater: --colsep: '
		in_little_memory highwaterd --avoid "$pattern" --version
		refused 1 'is too large'
	done
	in_little_memory highwater run --dry-run --colsep '(a+)+b' echo ::: "$(printf 'a%.0s' {1..100})-b"
	refused 255 'too much work'
	in_little_memory highwater run --dry-run --pipe --recend "$(printf %070000d 0)" cat </dev/null
	refused 255 'limit of 64 KiB'
}
