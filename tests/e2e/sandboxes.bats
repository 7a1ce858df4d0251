#!/usr/bin/env bats
# Builds that enter a sandbox, share the loader with other tools, or only look like a compiler.
# bats file_tags=poll
# shellcheck disable=SC2154,SC2016

load helpers
load builds

EVERY_NAMESPACE=(unshare --user --map-root-user --pid --fork --mount-proc --net --ipc --uts --cgroup)

small_project() {
	printf '#warning careful\nint main(void) { return 0; }\n' >main.c
	printf 'program: main.o\n\t$(CC) $^ -o $@\n' >Makefile
}

# same_as_plain OUTER... -- INNER...: with highwater between the two, make prints and builds the same
same_as_plain() {
	local outer=()

	while [[ $1 != -- ]]; do
		outer+=("$1")
		shift
	done
	rm -f main.o program
	"${outer[@]}" "${@:2}" make >plain.out 2>plain.err
	mv program plain
	rm -f main.o summary
	timeout -s KILL "$PATIENCE_S" "${outer[@]}" highwater build --quiet --sensor "${OUTER_SENSOR:-$SENSOR}" --summary summary \
		--budget 300M -- "${@:2}" make >out 2>log
	diff plain.out out
	diff plain.err log
	cmp plain program
}

# The host's /usr and the test's folder, and so neither the hook nor the client.
bare_root() {
	BARE_ROOT=(bwrap --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
		--ro-bind /etc /etc --dev /dev --tmpfs /tmp --bind "$WORK" "$WORK")
}

@test "a build in a sandbox that lacks the hook prints what it prints without highwater" {
	small_project
	bare_root
	same_as_plain -- "${BARE_ROOT[@]}"
	same_as_plain -- "${BARE_ROOT[@]}" --unshare-all --proc /proc
	same_as_plain -- unshare --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$ROOT/build"

	mkdir root
	run unshare --mount sh -ec 'mount --rbind / root; mount -t tmpfs none "root$0"
		highwater build --quiet --sensor "$1" -- chroot root make -B -s -C "$PWD" CFLAGS=-w' "$ROOT/build" "$SENSOR"
	[[ $status == 0 && -z $output ]]
}

@test "an interpreter that enters a chroot by itself does not pass the hook on" {
	mkdir root
	cat >enter <<-'END'
		perl -e 'chroot "root" or die; system "/bin/true"; exec "/bin/true"'
		/usr/bin/python3 -c 'import os, subprocess
		os.chroot("root")
		os.system("/bin/true")
		subprocess.run("/bin/true", check=True)
		subprocess.run("/bin/true", check=True, env=os.environ.copy())'
	END
	run unshare --mount sh -ec 'mount --rbind / root; mount -t tmpfs none "root$0"
		highwater build --quiet --sensor "$1" -- sh -e enter' "$ROOT/build" "$SENSOR"
	[[ $status == 0 && -z $output ]]
}

@test "a compiler in other namespaces is no step, however it has come there" {
	small_project
	same_as_plain -- "${EVERY_NAMESPACE[@]}"
	same_as_plain -- bwrap --dev-bind / / --unshare-all --proc /proc
	# An interpreter passes the hook on. 0x20000000 is CLONE_NEWPID, and 0x40000000 CLONE_NEWNET.
	for flag in 0x20000000 0x40000000; do
		same_as_plain -- python3 -c "import ctypes, subprocess, sys
assert not ctypes.CDLL(None).unshare($flag)
sys.exit(subprocess.call(sys.argv[1:]))"
		summary_is '.done == 0'
	done
}

@test "a program that imports chroot() only as Rust's do keeps its steps" {
	small_project
	echo '#include <spawn.h>
		#include <unistd.h>
		int main(int argc, char **argv) { return argc > 1 ? execvp(argv[1], argv + 1) : chroot("") + !posix_spawnp(0, "", 0, 0, argv, 0); }' >tool.c
	cc tool.c -o tool
	same_as_plain -- ./tool
	summary_is '.done == 2'
}

@test "submit in a sandbox runs its command as a part of the build" {
	hw build --quiet -- "${EVERY_NAMESPACE[@]}" highwater submit -- echo ran
	[[ $status == 0 && $output == ran && -z $stderr ]]
	hw build --quiet -- "${EVERY_NAMESPACE[@]}" highwater submit --mem 10M -- echo ran
	refused 125 'mem: the build cannot be reached from this sandbox'
}

@test "highwater inside a sandbox has steps" {
	small_project
	OUTER_SENSOR=poll same_as_plain "${EVERY_NAMESPACE[@]}" --
	summary_is '.done == 2'
	OUTER_SENSOR=poll same_as_plain bwrap --dev-bind / / --unshare-all --proc /proc --
	summary_is '.done == 2'
}

@test "a build has its steps beside fakeroot, eatmydata and bear, whichever is outermost" {
	small_project
	share_programs
	for tool in fakeroot eatmydata 'bear --'; do
		read -ra words <<<"$tool"
		printf '#!/bin/sh\nexec %s "$@"\n' "$tool" >bin/tool
		chmod +x bin/tool
		OUTER_SENSOR=poll same_as_plain "${UNPRIVILEGED[@]}" tool --
		summary_is '.done == 2'
		OUTER_SENSOR=poll same_as_plain "${UNPRIVILEGED[@]}" -- "${words[@]}"
		summary_is '.done == 2'
	done
	jq -e 'map(.file | sub(".*/"; "")) == ["main.c"]' compile_commands.json
}

@test "another auditor keeps working, before the hook or after it, also in a sandbox" {
	small_project
	bare_root
	echo '#include <fcntl.h>
		#include <unistd.h>
		unsigned la_version(unsigned v) { int fd = open("audited", O_WRONLY | O_APPEND); write(fd, "x", 1); close(fd); return v; }' >auditor.c
	cc -shared -fPIC auditor.c -o auditor.so
	same_as_plain env "LD_AUDIT=$WORK/auditor.so" --
	summary_is '.done == 2'

	touch audited
	show=("${BARE_ROOT[@]}" printenv LD_AUDIT)
	LD_AUDIT=$WORK/auditor.so hw build --quiet -- "${show[@]}"
	[[ $output == "$WORK/auditor.so" && -z $stderr && -s audited ]]
	hw build --quiet -- sh -c 'LD_AUDIT=$LD_AUDIT:$0 exec "$@"' "$WORK/auditor.so" "${show[@]}"
	[[ $output == "$WORK/auditor.so" && -z $stderr ]]
}

@test "a compiler that talks to its build tool over stdin and stdout gets its answers" {
	printf 'export module m;\nexport int f() { return 1; }\n' >m.cc
	stand_in mapper 'coproc "$@" -std=c++20 -fmodules-ts -c m.cc -o m.o
		exec {from}<&"${COPROC[0]}" {to}>&"${COPROC[1]}"
		while read -ra words <&$from; do
			case ${words[0]} in
			HELLO) answer="HELLO 1 tool" ;;
			MODULE-REPO) answer="PATHNAME ." ;;
			MODULE-EXPORT) answer="PATHNAME m.gcm" ;;
			*) answer=OK ;;
			esac
			[[ ${words[-1]} == ";" ]] && answer+=" ;"
			echo "$answer" >&$to
		done'
	for compiler in 'g++ -fmodule-mapper=<>' 'env CXX_MODULE_MAPPER=<> g++' 'highwater submit -- g++ -fmodule-mapper=<>'; do
		read -ra words <<<"$compiler"
		hw build -- tools/mapper "${words[@]}"
		((status == 0))
		rm m.o m.gcm
	done
}

@test "each compile is a step under mold -run, and under a script with a compiler's name in its own" {
	small_project
	stand_in build-gcc make
	stand_in ci-build-clang make
	for command in 'mold -run make' tools/build-gcc 'tools/build-gcc -o out' 'tools/ci-build-clang -c release'; do
		rm -f main.o program
		# shellcheck disable=SC2086
		hw build -- $command
		((status == 0))
		steps_are main.o program
		[[ $command != mold* ]] || grep -q mold program
	done
}
