#!/usr/bin/env bats
# Starting a live process again in place. The workload `rewinder` asks for the rewinds, and `fickle`
# falls into each trap. tests/slow/rewind.bats has the real compilers.
# bats file_tags=check
# shellcheck disable=SC2154,SC2016

load helpers
load builds

CC1=(./cc1 -quiet in.c -o out.s)
RUSTC=(./rustc in.rs --crate-name c --out-dir . -C extra-filename=-1 '--json=diagnostic-short,artifacts')

# programs: fickle under each name, and some inputs
programs() {
	for name in cc1 rustc ld tool; do
		cp "$(command -v fickle)" $name
	done
	echo input | tee in.c in.rs >in.o
	# A program that only --step names must be younger than its inputs, by the clock's tick.
	sleep 0.05
}

# ask 'DEEDS' [OPTION...] COMMAND...: leaves the command's output in `out`
ask() {
	rm -rf answers answered ready start.?
	KEPT=yes DEEDS=$1 timeout "$PATIENCE_S" "${AS[@]}" rewinder --when ready --step tool "${@:2}" >out 3>&- 4>&-
}

# rewound 'DEEDS' COMMAND...: the second start is the same as a plain one, running or parked
rewound() {
	touch answered
	KEPT=yes "${AS[@]}" "${@:2}" >plain 3>&- 4>&-
	for option in --at=0 --park; do
		ask "$1" $option "${@:2}"
		cat answers
		[[ $(<answers) == *' rewound' && -d start.2 ]]
		diff plain out
	done
}

# spared 'WHAT IT HAS' 'DEEDS' COMMAND...: the process goes on to its end
spared() {
	ask "$2" --park "${@:3}"
	cat answers
	[[ $(head -1 answers) == *" refused: it has $1"* && ! -d start.2 ]]
	grep -q '^blocked 0, kept yes' out
}

@test "a rewound process starts as it did the first time" {
	programs
	rewound '' "${CC1[@]}" '' 'two words'
	rewound 'setenv open=out.s block thread thread' "${CC1[@]}"
	rewound warn "${CC1[@]}" 2>/dev/null
	rewound '' "${CC1[@]}" 7<in.c < <(echo unread)
	rewound '' ./cc1 -quiet in.c -o -
	rewound '' ./cc1 -quiet in.c -o out.s $(seq 2000)
	echo 'in.o -o "out"' >arguments
	rewound '' ./ld @arguments
	rewound 'setenv block thread' ./tool in.c </dev/null
}

@test "a rewind leaves no temporary output behind" {
	programs
	ask temporary "${CC1[@]}"
	[[ $(<answers) == 'cc1 rewound' && $(echo out-*.tmp) != *' '* ]]
}

@test "a script that --step names is rewound" {
	stand_in tool 'read -t 0.01 -r _ <>/dev/null; [[ -e one ]] && : >two; : >one >ready; until [[ -e answered ]]; do :; done; echo "$0 $*"'
	sleep 0.05
	ask '' tools/tool a 'b c' </dev/null
	[[ $(<answers) == 'tool rewound' && -e two && $(<out) == 'tools/tool a b c' ]]
}

@test "a process that has changed what its exec gave it is not rewound" {
	programs
	spared 'rewritten its arguments' retitle "${CC1[@]}"
	spared 'rewritten its arguments or its environment' split-variable "${CC1[@]}"
	spared 'changed its folder' chdir ./ld -C / in.o -o out
	spared 'changed its folder' chdir "$PWD/tool" </dev/null
	spared 'started another process' child "${CC1[@]}"
	spared 'a seccomp filter' seccomp "${CC1[@]}"
	spared 'a signal pending' 'block raise' "${CC1[@]}"
	spared 'a timer running' 'alarm thread' ./tool </dev/null
	spared 'a descriptor that may be its own' open=file ./tool </dev/null
	ln -s cc1 link
	spared 'a program whose path names another file' replace=ld ./link "${CC1[@]:1}"
}

@test "a process whose exec fails goes on unharmed" {
	programs
	spared 'a program that could not be started again (Permission denied)' 'chmod open=out.s thread' "${CC1[@]}"
}

# bats test_tags=root
@test "a process that has changed its user is not rewound, and an ordinary user can rewind" {
	cp "$ROOT"/build/workloads/{rewinder,fickle} .
	share_programs
	mv rewinder fickle bin
	programs
	spared 'changed its credentials' setuid "${CC1[@]}"
	AS=("${UNPRIVILEGED[@]}")
	rewound 'open=new thread' "${CC1[@]}"
}

@test "a process past the point of no return is not rewound" {
	programs
	spared 'written output' print ./cc1 -quiet in.c -o -
	spared 'written output' print ./cc1 -quiet -E in.c
	spared 'written output' print ./ld in.o -o out.bin --print-map
	spared 'its stdin as an input' read ./cc1 -quiet - -o out.s <in.c
	spared 'no file as its input' read ./cc1 -quiet -o out.s <in.c
	spared 'a descriptor among' '' ./cc1 -quiet /dev/fd/7 -o out.s 7<in.c
	mkfifo pipe.c
	spared 'a pipe among' '' ./cc1 -quiet pipe.c -o out.s
	spared 'a module mapper' '' "${CC1[@]}" '-fmodule-mapper=<>'
	spared 'opened a socket' socket "${CC1[@]}"
	spared 'appended to a file' append=log "${CC1[@]}"
	spared 'its output among its inputs' '' ./ld -r in.o -o ./in.o
	spared 'neither the program nor the arguments' '' ./cc1 in.c

	spared 'written output' warn ./tool </dev/null
	spared 'an input that it may have read' read ./tool <in.c
	spared 'an input that it may have read' read ./tool < <(echo piped)
	spared 'changed a file that it was given' touch=in.c ./tool in.c </dev/null
}

@test "rustc keeps its jobserver, and is not rewound with a token or after its metadata" {
	programs
	mkfifo tokens
	exec 8<>tokens 9>&8
	export CARGO_MAKEFLAGS='-j --jobserver-fds=8,9 --jobserver-auth=8,9'
	rewound hide-jobserver "${RUSTC[@]}"
	echo >&9
	spared 'taken jobserver tokens' token "${RUSTC[@]}"
	spared 'told its build tool' touch=libc-1.rmeta "${RUSTC[@]}"
	sleep 0.05
	rewound '' "${RUSTC[@]}"
}

@test "a rewound process runs on if its rewinder is killed, and its parent hears if it is killed itself" {
	programs
	ask block --then die "${CC1[@]}" || (($? == 137))
	await grep -q '^blocked 0' out
	[[ -d start.2 ]]

	ask '' --then kill "${CC1[@]}" || status=$?
	[[ $status == 137 && $(<answers) == 'cc1 rewound' ]]
}

@test "a process that ends during its rewind gives an answer, and its own status" {
	programs
	touch answered
	rewinder sh -c 'for i in $(seq 300); do "$@" || exit; done' sh "${CC1[@]}" >out
	# One that is rewound between its message and its exit prints that again.
	[[ $(wc -l <out) -ge 300 && -s answers ]]
}

# bats test_tags=root
@test "a compiler is rewound in every namespace, and in a chroot" {
	programs
	rewound open=out.s unshare --user --map-root-user --pid --fork --mount --net --ipc --uts --cgroup "${CC1[@]}"

	mkdir root
	rewound open=out.s unshare --mount sh -c 'mount --rbind / root && mount -t tmpfs none root/mnt && cp cc1 root/mnt &&
		ln -s /mnt/cc1 root/mnt/link && exec unshare --root root --wd "$PWD" /mnt/link -quiet in.c -o out.s'
}
