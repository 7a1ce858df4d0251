#!/usr/bin/env bats
# bats file_tags=check
# Help, and bad input: one clear line, with nothing started and nothing lost.
# shellcheck disable=SC2154

load helpers

# refuses PATTERN OPTION...
refuses() {
	echo precious | tee summary >trace
	hw run "${@:2}" -- touch ::: started
	refused 255 "$1"
	[[ ! -e started && $(cat summary trace) == $'precious\nprecious' ]]
}

@test "--help and --version" {
	[[ $(highwater --version) =~ ^highwater\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
	[[ $(highwater --help) == *run*exec*replay* ]]
	[[ $(highwater run --help) == *--budget*"default: 2s"*--output* ]]
	[[ $(highwater exec --help) == *--mem* && $(highwater exec --help) != *--output* ]]
}

@test "a bad size, time or count" {
	refuses "--budget: 'banana' is not a size" --budget banana
	refuses "--mem: '512' is ambiguous" --mem 512
	refuses "--mem: '0' must be more than 0" --mem 0
	refuses "--budget: '150%' must be" --budget 150%
	refuses "--grace: 'soon' is not a duration" --grace soon
	refuses "--jobs: '5000' is more than the limit" -j 5000
	refuses "--sensor: 'magic' is not one of" --sensor magic
}

@test "a cap or a reserve that leaves no way to run" {
	refuses "mem 200 MiB is more than the 100 MiB" --budget 100M --mem 200M
	refuses "no room for jobs" --reserve 100T
}

@test "an unknown flag is named" {
	refuses "'--no-such'" --no-such
	refuses "--sshlogin is not supported: jobs run on this host only" --sshlogin host
}

@test "an unwritable folder" {
	touch file
	refuses "--state: cannot write in the folder file/state: Not a directory" --state file/state
	refuses "--state: cannot write in the folder /proc" --state /proc
	refuses "--output: cannot write in the folder file" --output 'file/{}'
	refuses "--summary: cannot write nowhere/s: No such file" --summary nowhere/s
	refuses "--record: cannot write nowhere/t: No such file" --record nowhere/t
}

@test "a missing command or list" {
	hw run -- no-such-program ::: a
	refused 255 "cannot run 'no-such-program': command not found"
	hw run -a no-such-list -- true
	refused 255 "cannot read no-such-list: No such file"
	hw run -- cp {} {out} ::: a
	refused 255 "needs --output"
	hw exec
	refused 125 "no command"
	run --separate-stderr highwater
	refused 255 "no command"
	run --separate-stderr highwater walk
	refused 255 "'walk' is not a command"
}

# bats test_tags=root
@test "a /proc of another pid namespace" {
	run --separate-stderr unshare --pid --fork highwater run -- touch ::: started
	refused 255 "/proc does not show this pid namespace"
}
