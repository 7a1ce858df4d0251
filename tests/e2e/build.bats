#!/usr/bin/env bats
# bats file_tags=poll
# Real build tools and compilers under `highwater build`.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

# same_as_bare FILE-PATTERN COMMAND...: builds in the folder p without highwater, and then in a
# budget that holds the largest step but not two of them
same_as_bare() {
	cp -a p sources
	"${@:2}" >/dev/null 2>&1
	find p -type f -regex "$1" -print0 | sort -z | xargs -0 cksum >bare
	has_lines 2 bare

	rm -r p
	cp -a sources p
	hw build -j 4 --budget "$BUDGET" -- "${@:2}"
	((status == 0))
	find p -type f -regex "$1" -print0 | sort -z | xargs -0 cksum | diff bare -
	summary_is '.too_big + .unfinished == 0'
	highwater replay --check trace
}

# The pacing of the first starts could let the hungry steps run one after the other.
warm_up='cc -c -x c /dev/null -o /dev/null'

@test "make gives the same files in a budget that forces stops, and each warning once" {
	c_project p
	BUDGET=100M same_as_bare '.*\(\.o\|program\)' sh -c "$warm_up; make -C p -j"
	summary_is '.jobs == 7 and .done == 7 and .stops > 0 and (.peak_bytes | mib < 140)'
	[[ $(grep -c 'warning: #warning compiling' <<<"$stderr") == 4 && $stderr != *Terminated* ]]
	steps_are p/{a,b,c,d,main}.o p/program "$warm_up"
	p/program
}

@test "CMake with ninja gives the same files in a budget that forces stops" {
	c_project p
	BUDGET=100M same_as_bare '.*\(program.dir/.*\.o\|program\)' sh -c 'cmake -S p -B p/out -G Ninja && ninja -C p/out -j 8'
	summary_is '.stops > 0'
	[[ $stderr != *"failed:"* ]]
	p/out/program
}

@test "cargo gives the same files in a budget that forces stops, and starts no crate too early" {
	mkdir -p p/src
	printf '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n' >p/Cargo.toml
	echo 'fn main() { assert_eq!(a::size() + b::size() + c::size(), 3 << 25); }' >p/src/main.rs
	for name in a b c; do
		mkdir -p p/$name/src
		printf '[package]\nname = "%s"\nversion = "0.1.0"\n' $name >p/$name/Cargo.toml
		echo 'const N: usize = { let a = [1u8; 1 << 25]; let b = [a; 2]; b[1].len() }; pub fn size() -> usize { N }' >p/$name/src/lib.rs
		echo "$name = { path = \"$name\" }" >>p/Cargo.toml
	done

	PATH=$ROOT/build:/usr/bin BUDGET=190M CARGO_HOME=$WORK/cargo CARGO_INCREMENTAL=0 same_as_bare '.*\(\.rlib\|debug/p\)' \
		sh -c "$warm_up; cargo build --offline -j 4 --manifest-path p/Cargo.toml"
	summary_is '.stops > 0'
	grep -q '"name":"p/target/debug/deps/a-' trace
	p/target/debug/p
}

# bats test_tags=check
@test "compilers are found under versioned and cross names and behind ccache, and --step adds more" {
	for name in x86_64-w64-mingw32-g++-posix gfortran-12 nvcc ld.gold clang++-14 protoc gcc-ar clang-format; do
		stand_in $name :
	done
	echo 'int x;' >x.c
	CCACHE_DIR=$WORK/cache hw build --step 'p[[:lower:]]ot[!x]?*' -- sh -ec 'for tool in tools/*; do $tool -o "${tool#tools/}.out"; done
		gcc --version; ccache gcc -c x.c -o cached.o; /usr/lib/ccache/gcc -c x.c -o masqueraded.o'
	((status == 0))
	for name in x86_64-w64-mingw32-g++-posix.out gfortran-12.out nvcc.out ld.gold.out clang++-14.out protoc.out cached.o masqueraded.o; do
		grep -qF "\"name\":\"$name\"" trace
	done
	run -1 grep -E 'gcc-ar|clang-format|--version' trace
}

@test "a stopped attempt leaves no diagnostics and no half-written output" {
	stand_in cc 'echo "attempt $HIGHWATER_ATTEMPT" >&2; [[ ! -e $2 ]] || exit 9; echo half >$2
		hog first touch 60 mark young hang end; echo whole >>$2'
	hw build -j 2 --budget 150M -- bash -c "$WOUND" - tools/cc -o out
	[[ $status == 0 && $(xargs <out) == "half whole" && $stderr == *"attempt 2"* && $stderr != *"attempt 1"* ]]
	[[ $(grep -c '^highwater: ' <<<"$stderr") == 5 ]]
}

# bats test_tags=check
@test "a step that does not fit is named, and dies as under the OOM killer" {
	c_project p
	hw build --budget 30M -- make -C p a.o
	[[ $status == 2 && $stderr == *"p/a.o is too big: it reached 3"*"MiB alone"*"a.o] Killed"* && ! -e p/a.o ]]
	summary_is '.jobs == 1 and .too_big == 1'
}

@test "the next build admits each step by its peak, and the report lists the hungriest" {
	c_project p
	hw build -- make -C p -j
	rm p/*.o
	hw build -j 4 --budget 100M -- make -C p -j all=1
	trace_has 'map(select(.name == "p/a.o")) | .[0].expected_bytes | mib > 40'
	[[ ! -e .highwater ]]

	run highwater report
	[[ $output == "make -C p -j all=1"*"6 steps: 6 done"*"The hungriest steps"*"MiB"*"p/"[abcd].o*"--budget 200 MiB"* ]]
	highwater report --json | jq -e '.hungriest[0] | (.name | test("p/[abcd].o")) and .peak_bytes > 4e7'
	highwater report --html page
	grep -q 'The hungriest steps' page
	highwater simulate --json trace | jq -e '.jobs == 6'
}

@test "the workers of an LTO link are steps, and the link finishes with one slot" {
	for name in a b c; do
		echo "__attribute__((noipa)) int $name(void) { return 1; }" >$name.c
	done
	echo 'int a(void), b(void), c(void); int main(void) { return a() + b() + c() != 3; }' >main.c
	gcc -flto -O1 -c ./*.c
	hw build -j 1 -- gcc -flto=4 -flto-partition=1to1 -O1 a.o b.o c.o main.o -o program
	((status == 0))
	steps_are program 'program (ltrans'{0,1,2,3}')'
	./program
}

@test "a compiler that reads a pipe runs once, and does not keep its writer from a slot" {
	echo 'int x;' >x.c
	hw build -j 1 -- sh -c '{ hog await reading; gcc -E x.c; } | { hog mark reading; gcc -x c -c - -o x.o; }'
	[[ $status == 0 && $(nm x.o) == *" x" ]]
	trace_has 'map(select(.name == "x.o"))[0].unrepeatable'
}

# A step takes two tokens and is stopped. Its next attempt needs them again.
takes_tokens() {
	stand_in rustc "$1"'; read -rN 2 -u $from tokens; hog first touch 60 mark young hang end; printf %s "$tokens" >&$to'
}

@test "a stopped step loses none of make's tokens" {
	takes_tokens '[[ $MAKEFLAGS =~ auth=([0-9]+),([0-9]+) ]]; from=${BASH_REMATCH[1]} to=${BASH_REMATCH[2]}'
	printf 'all:\n\t+@tools/rustc x.rs\n' >Makefile
	hw build -j 2 --budget 150M -- bash -c "$WOUND" - make -j3
	[[ $status == 0 && $stderr != *jobserver* ]]
	summary_is '.stops == 1'
}

@test "a stopped step loses no token of a jobserver that is a named pipe" {
	takes_tokens 'exec {from}<>"${MAKEFLAGS#*fifo:}"; to=$from'
	mkfifo tokens
	exec {pool}<>tokens
	printf ++ >&$pool
	MAKEFLAGS="-j3 --jobserver-auth=fifo:$WORK/tokens" hw build -j 2 --budget 150M -- bash -c "$WOUND" - tools/rustc x.rs
	((status == 0))
	summary_is '.stops == 1'
	[[ $(dd iflag=nonblock bs=9 count=1 status=none <&$pool) == ++ ]]
}

@test "programs with libasan, for 32 bits and for musl run in a build with no complaint" {
	echo 'int main(void) { return 0; }' >empty.c
	cc -fsanitize=address empty.c -o sanitized
	musl-gcc empty.c -o musl
	hw build --quiet -- sh -ec './sanitized; ASAN_OPTIONS=detect_leaks=0 ./sanitized; ./musl; /lib32/libc.so.6 >/dev/null; $(cc -print-file-name=libc.so.6) >/dev/null'
	[[ $status == 0 && -z $stderr ]]
}

# bats test_tags=check
@test "programs whose libraries need much thread-local storage run in a build, and their compilers are steps" {
	echo 'int x;' >x.c
	echo '#include <stdlib.h>
		int main(int argc, char **argv) { return system("env | grep TUNABLES; cc -c x.c") != 0 || argc != 3; }' >main.c
	for library in large:'' aligned:'__attribute__((aligned(256)))'; do
		name=${library%:*}
		echo "__thread char ${name}[100000] ${library#*:}; char *get(void) { return $name; }" >"$name.c"
		cc -shared -fPIC -ftls-model=initial-exec "$name.c" -o "$name.so"
		cc main.c -Wl,--no-as-needed "./$name.so" -o "$name"
	done
	printf '#!%s\n' "$WORK/large" >script
	chmod +x script
	hw build --quiet -- sh -ec './large a b; ./script a; ./aligned a b'
	[[ $status == 0 && -z $output$stderr ]]
	summary_is '.jobs == 2'
}

@test "ThreadSanitizer, LeakSanitizer and valgrind find nothing in a build that they would not find outside" {
	echo 'int main(void) { return 0; }' >empty.c
	cc -fsanitize=thread empty.c -o thread
	cc -fsanitize=leak empty.c -o leak
	hw build --quiet -- sh -ec 'setarch -R ./thread; ./leak; valgrind -q --error-exitcode=9 /bin/true'
	[[ $status == 0 && -z $stderr ]]
}

# bats test_tags=check
@test "a build sees no variable and no library of ours but HIGHWATER_* and the hook" {
	stand_in cc 'env | grep -v "^HIGHWATER_\|^LD_AUDIT=\|^_=" | sort; ldd /bin/sh /usr/bin/gcc | cut -d "(" -f 1'
	hw build --quiet -- sh -c 'tools/cc -o x; . tools/cc'
	diff <(echo "$output") <(sh -c 'tools/cc -o x; . tools/cc')
	summary_is '.jobs == 1'
}

@test "a Makefile's own default for ASAN_OPTIONS holds" {
	echo 'static int *p; static void f(void) { int x; p = &x; } int main(void) { f(); *p = 0; }' >bug.c
	printf 'export ASAN_OPTIONS ?= detect_stack_use_after_return=1\ntest:\n\tcc -w -fsanitize=address bug.c\n\t./a.out\n' >Makefile
	hw build -- make
	[[ $status == 2 && $stderr == *stack-use-after-return* ]]
}

# bats test_tags=root
@test "a compile that warns needs no writable /tmp, with or without TMPDIR" {
	echo '#warning careful' >x.c
	mkdir temporary
	for folder in "$WORK/temporary" ''; do
		TMPDIR=$folder run unshare -m sh -c "mount --bind $WORK $WORK && mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp &&
			cd $WORK && highwater build --sensor $SENSOR -- gcc -c x.c"
		[[ $status == 0 && $output == *careful* ]]
		rm x.o
	done
}

@test "a compiler keeps its colours on a terminal, and has none in a pipe" {
	echo '#warning careful' >x.c
	TERM=xterm run script -qec "highwater build --quiet --sensor $SENSOR -- gcc -c x.c" /dev/null
	[[ $output == "$(TERM=xterm script -qec 'gcc -c x.c' /dev/null)" && $output == *$'\e['* ]]
	TERM=xterm hw build --quiet -- gcc -c x.c
	[[ $stderr == *careful* && $stderr != *$'\e['* ]]
}

@test "a build works under a low limit on open files" {
	mkdir quick
	ln -s /bin/true quick/cc
	printf '%%:\n\t@quick/cc $@\n' >Makefile
	run prlimit --nofile=128 highwater build --sensor "$SENSOR" --summary summary -- sh -c 'make $(seq 150) -j'
	((status == 0))
	summary_is '.done == 150'
}

@test "a build goes on if its state folder cannot be written, or is deleted" {
	echo 'int x;' >x.c
	hw build --state /proc/none -- make x.o
	[[ $status == 0 && -e x.o && $stderr == *"without a history"* ]]
	hw build -- sh -c 'rm -r .state x.o; make x.o'
	[[ $status == 0 && -e x.o ]]
}

@test "when exec stops a build tool, it points to build" {
	printf 'all:\n\thog touch 100 hang\n' >Makefile
	hw exec --mem 50M -- make
	[[ $status == 137 && $stderr == *"'highwater build -- make"* ]]
}
