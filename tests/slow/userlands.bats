#!/usr/bin/env bats
# What is committed builds, and passes make check, in the userlands of Debian 11 and 13.
# shellcheck disable=SC2154

load ../e2e/helpers

clone() {
	git -c safe.directory='*' clone -q "file://$ROOT" clone
	chown -R nobody clone
}

# in_debian RELEASE COMMAND...
in_debian() {
	"$ROOT/tools/debian/enter" "$1" "$WORK/clone" "${@:2}"
}

@test "on Debian 11 the build names what is too old, and with those make check passes" {
	clone
	run -2 in_debian 11 make
	[[ $output == *"make CLANG=clang-13"* && $output == *"needs libbpf 1.0 or later"*"make LIBBPF="* ]]
	run -2 in_debian 11 make check
	[[ $output == *"needs bats 1.8"* ]]

	cp -r "$("$ROOT/tools/debian/unpack" --alone check-tools 12 amd64 libbpf-dev bats)/usr" clone/newer
	in_debian 11 env PATH=/mnt/newer/bin:/usr/bin:/bin make check CLANG=clang-13 LIBBPF=/mnt/newer

	# Another clang and another bpftool have made these BPF programs.
	cp "$ROOT/build/workloads/hog" .
	run -137 clone/build/highwater exec --sensor bpf --mem 64M -- ./hog touch 200 hang
}

@test "on Debian 13 make check passes" {
	clone
	in_debian 13 make check
}
