#!/usr/bin/env bats
# Real compilers and linkers are rewound in the middle of their work, and give the same outputs.
# shellcheck disable=SC2154,SC2016

load ../e2e/helpers
load ../e2e/builds

# same_when_rewound 'OPTIONS' 'SHELL TEXT': the text builds the folder `out`
same_when_rewound() {
	rm -rf out plain answers
	mkdir out
	bash -ec "$2"
	mv out plain
	mkdir out
	# shellcheck disable=SC2086
	rewinder $1 bash -ec "$2"
	sort answers | uniq -c
	diff -r plain out
}

cxx_source() {
	printf '%s\n' '#include <regex>' 'int main(int, char **argv) { return !std::regex_match(argv[0], std::regex(".*")); }' >main.cc
}

@test "g++, clang and gfortran give the same objects" {
	cxx_source
	same_when_rewound '--at 120' 'g++ -c -MD main.cc -o out/main.o'
	grep -qx 'cc1plus rewound' answers
	same_when_rewound '--at 100 --park' 'clang++ -c -MD main.cc -o out/main.o'
	grep -qx 'clang++ rewound' answers
	for i in {1..300}; do
		printf 'subroutine s%d(a)\nreal a(99,99)\na = matmul(a, a) + %d\nend\n' "$i" "$i"
	done >many.f90
	same_when_rewound '--at 25' 'gfortran -c many.f90 -o out/many.o'
	grep -qx 'f951 rewound' answers
}

@test "under -pipe, cc1plus is rewound only until it has written" {
	cxx_source
	same_when_rewound '--at 60' 'g++ -pipe -c main.cc -o out/main.o'
	grep -qx 'cc1plus rewound' answers
	same_when_rewound '--when written' 'rm -f written; g++ -S main.cc -o - | { head -c 1; touch written; cat; } >out/main.s'
	grep -q 'cc1plus refused: it has written output' answers
}

@test "each linker gives the same program" {
	cxx_source
	g++ -c main.cc
	for linker in bfd gold lld 'mold -Wl,--no-fork'; do
		same_when_rewound '--at 12 --park' "g++ -fuse-ld=$linker -static -Wl,--whole-archive -lstdc++ -Wl,--no-whole-archive,-z,muldefs main.o -o out/main"
		grep -q ' rewound$' answers
	done
}

@test "Go gives the same program" {
	printf 'module m\ngo 1.19\n' >go.mod
	printf '%s\n' 'package main' 'import "fmt"' 'func main() { fmt.Println("hello") }' >main.go
	export GOCACHE=$WORK/cache CGO_ENABLED=0
	same_when_rewound '--at 25' 'go build -a -o out/main'
	grep -qx 'compile rewound' answers
	grep -qx 'link rewound' answers
}

@test "cargo gives the same program, and does not hear of a crate's metadata twice" {
	mkdir src
	printf '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n' >Cargo.toml
	echo 'fn main() { println!("{}", m::f1(1)); }' >src/main.rs
	for i in {1..200}; do
		echo "pub fn f$i(n: u64) -> String { (0..n).map(|x| (x * $i).to_string()).collect() }"
	done >src/lib.rs
	build='rm -rf target; cargo build --offline -q -j 4 --config profile.dev.incremental=false 2>out/stderr; cp target/debug/m out'
	same_when_rewound '--at 70 --park' "$build"
	grep -qx 'rustc rewound' answers

	metadata=$(echo target/debug/deps/libm-*.rmeta)
	rm -r target
	same_when_rewound "--when $metadata" "$build; rm -r target"
	grep -q 'rustc refused: it has told its build tool' answers
}
