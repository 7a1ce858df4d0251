# shellcheck shell=bash disable=SC2154,SC2016 # helpers.bash sets ROOT and WORK
# Small projects for the tests of `highwater build`.

# The tests may run under make, whose jobserver must not reach the builds.
unset MAKEFLAGS MFLAGS MAKELEVEL

# hungry_c NAME MIB: prints C source for which cc1 needs about that much more memory, and little time
hungry_c() {
	echo "#warning compiling $1"
	echo "int $1(void) { return $2; }"
	printf '#define A(x) x x x x x x x x\n#define S "%s"\n' "$(printf 'x%.0s' {1..512})"
	for ((part = 0; part < $2; part += 4)); do
		echo "_Static_assert(sizeof(A(A(A(A(S))))) > $part, \"\");"
	done
}

# c_project FOLDER: four hungry files and a main, with a Makefile and a CMakeLists.txt
c_project() {
	mkdir "$1"
	for name in a b c d; do
		hungry_c $name 40 >"$1/$name.c"
	done
	echo 'int a(void), b(void), c(void), d(void); int main(void) { return a() + b() + c() + d() != 160; }' >"$1/main.c"
	printf 'program: a.o b.o c.o d.o main.o\n\t$(CC) $^ -o $@\n' >"$1/Makefile"
	printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(p C)' 'add_executable(program a.c b.c c.c d.c main.c)' >"$1/CMakeLists.txt"
}

# stand_in NAME 'SHELL TEXT': a script under a compiler's name, or any other
stand_in() {
	mkdir -p tools
	printf '#!/bin/bash\n%s\n' "$2" >"tools/$1"
	chmod +x "tools/$1"
}

# steps_are NAME...: the steps in the trace, in any order
steps_are() {
	diff <(printf '%s\n' "$@" | sort) <(jq -r 'select(.saw == "submit" and (.is_build_tool or .is_unit | not)).name' trace | sort)
}

# A script for the build's command: the step `old` makes the build stop the step that the arguments
# give, once that has written its pid to `young`.
# shellcheck disable=SC2016,SC2034
WOUND='highwater submit -- hog mark old await young touch 100 </dev/null & hog await old; "$@"; status=$?; wait; exit $status'
