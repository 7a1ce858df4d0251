#!/usr/bin/env bats
# Real build tools and test runners at -j 8, in a budget for two or three of their workers, give the
# outputs and the verdicts of a plain run. Each project has eight hungry parts. Of the tests, one fails.
# shellcheck disable=SC2154,SC2016

load ../e2e/helpers
load ../e2e/builds

# same_as_plain STATUS IDLE_MIB 'COMMAND' 'SHELL TEXT THAT PRINTS THE RESULTS'
# Runs both in a copy of the folder p. The command's output is in ../printed. The budget is what the
# tool's processes hold while idle, and two and a half times the largest of them.
same_as_plain() {
	local budget_mib plain_status=0

	cp -a p sources
	(cd p && /usr/bin/time -q -f %M -o ../largest_kib bash -ec "$3" >../printed 2>&1 </dev/null 3>&-) || plain_status=$?
	((plain_status == $1)) || { cat printed && false; }
	(cd p && bash -ec "$4") >plain
	has_lines 8 plain
	budget_mib=$(($2 + $(<largest_kib) * 5 / 2 / 1024))

	rm -r p
	cp -a sources p
	hw build --budget "${budget_mib}M" -- bash -ec "cd p; exec >../printed 2>&1; $3" </dev/null 3>&-
	echo "# ${stderr##*$'\n'}" >&3
	((status == $1)) || { cat printed && false; }
	(cd p && bash -ec "$4") | diff plain -
	summary_is '.too_big == 0 and .peak_bytes <= .budget_bytes * 1.1'
	# The budget was tight, unless the workers were steps, of which only one runs for each CPU.
	grep -qE '"do":"(hold|pause|stop)"' trace || summary_is '.done >= 8'
}

# hungry_sources: p/f1.c to p/f8.c, and p/main.c
hungry_sources() {
	mkdir p
	for i in {1..8}; do
		hungry_c "f$i" 80 >"p/f$i.c"
	done
	echo 'int f1(void); int main(void) { return f1() != 80; }' >p/main.c
}

checksums() {
	echo "find . -type f -regextype egrep -regex '$1' -print0 | sort -z | xargs -0 cksum"
}

go_module() {
	export GOCACHE=$WORK/p/cache GOFLAGS=-buildvcs=false CGO_ENABLED=0
	mkdir -p p/p{1..8}
	printf 'module m\ngo 1.19\n' >p/go.mod
}

@test "go build" {
	go_module
	for i in {1..8}; do
		{
			echo "package p$i; var Table = []map[string]int{"
			seq -f "{\"a\": %g, \"b\": $i}," 1000
			echo '}'
			seq -f "func F%g(a []int) (s int) { for i, x := range a { s += x * i / $i }; return }" 800
		} >"p/p$i/p.go"
	done
	{
		echo 'package main'
		seq -f 'import _ "m/p%g"' 8
		echo 'func main() {}'
	} >p/main.go
	same_as_plain 0 30 'go build -p 8 -o program' './program; cksum program; find cache -name "*-d" -size +200k -printf "%f\n" | sort'
}

@test "go test" {
	go_module
	for i in {1..8}; do
		cat >"p/p$i/p_test.go" <<-END
			package p$i
			import ("testing"; "time")
			func TestHungry(t *testing.T) {
				memory := make([]byte, 200<<20)
				for at := 0; at < len(memory); at += 4096 { memory[at] = $i }
				time.Sleep(time.Second)
				if memory[0] == 5 { t.Fail() }
			}
		END
	done
	same_as_plain 1 30 'go test -p 8 ./...' 'awk "/^(ok|FAIL)[ \t]+m/ { print \$1, \$2 }" ../printed'
}

@test "SCons" {
	hungry_sources
	echo "Program('program', Glob('*.c'))" >p/SConstruct
	same_as_plain 0 40 'scons -j 8' "./program; $(checksums '.*(\.o|program)')"
}

@test "Meson" {
	hungry_sources
	echo "project('p', 'c')
		test('runs', executable('program', $(printf "'f%d.c', " {1..8}) 'main.c'))" >p/meson.build
	CC=gcc same_as_plain 0 10 'meson setup out; meson compile -C out -j 8; meson test -C out' "$(checksums '.*(\.c\.o|program)')"
}

@test "autotools with libtool" {
	hungry_sources
	printf '%s\n' 'AC_INIT([p], [1])' 'AM_INIT_AUTOMAKE([foreign])' 'LT_INIT([disable-static])' AC_PROG_CC 'AC_CONFIG_FILES([Makefile])' AC_OUTPUT >p/configure.ac
	printf '%s\n' 'lib_LTLIBRARIES = libp.la' "libp_la_SOURCES = $(echo f{1..8}.c)" 'bin_PROGRAMS = main' 'main_LDADD = libp.la' >p/Makefile.am
	(cd p && autoreconf -i &>/dev/null)
	same_as_plain 0 30 './configure; make -j 8' "./main; cksum Makefile; $(checksums '.*(\.o|\.so\.0\.0\.0|main)')"
}

# cargo runs a crate's tests as threads of one process, so its workers are the eight crates' rustc.
@test "cargo test" {
	export PATH=$ROOT/build:/usr/bin CARGO_HOME=$WORK/cargo CARGO_INCREMENTAL=0
	mkdir -p p/c{1..8}/src
	echo 'workspace = { members = ["c*"] }' >p/Cargo.toml
	for i in {1..8}; do
		printf '[package]\nname = "c%d"\nversion = "0.1.0"\n[lib]\ndoctest = false\n' "$i" >"p/c$i/Cargo.toml"
		echo "#[test] fn hungry$i() {
			const N: usize = { let a = [1u8; 1 << 25]; let b = [a; 2]; b[1].len() };
			let memory = vec![$i as u8; 4 * N];
			assert_ne!(memory[N], 5);
		}" >"p/c$i/src/lib.rs"
	done
	same_as_plain 101 20 'cargo test --offline --no-fail-fast -j 8' 'grep "^test hungry" ../printed'
}

@test "ctest" {
	mkdir p
	for i in {1..8}; do
		echo "add_test(t$i sh -c \"hog touch 150 sleep 700 && test $i != 5\")"
	done >p/CTestTestfile.cmake
	same_as_plain 8 10 'ctest -j 8' 'sed -nE "s/.*Test +#[0-9]: (t[0-9]) [. *]*([A-Za-z]+).*/\1 \2/p" ../printed | sort'
}

@test "pytest-xdist" {
	mkdir p
	cat >p/test_hungry.py <<-'END'
		import time, pytest

		@pytest.mark.parametrize("number", range(16))
		def test_hungry(number):
		    memory = b"x" * (200 << 20)
		    time.sleep(0.5)
		    del memory
		    assert number != 5
	END
	same_as_plain 1 280 '/usr/bin/python3 -m pytest -n 8 -rA' 'grep -oE "^(PASSED|FAILED) \S+" ../printed | sort'
}

@test "Jest" {
	mkdir p
	echo '{ "jest": { "transform": {}, "cacheDirectory": "cache" } }' >p/package.json
	for i in {1..8}; do
		cat >"p/t$i.test.js" <<-END
			test("hungry", async () => {
				let memory = Buffer.alloc(200 << 20, $i);
				await new Promise(done => setTimeout(done, 700));
				const first = memory[0];
				memory = null;
				gc();
				expect(first).not.toBe(5);
			}, 60000);
		END
	done
	same_as_plain 1 400 "node --expose-gc $ROOT/build/unpacked/jest/node_modules/.bin/jest -w 8" \
		'grep -oE "^(PASS|FAIL) \S+" ../printed | sort -u'
}

@test "tsc under make" {
	mkdir p
	for i in {1..8}; do
		seq -f "export function f%g(a: number[]) { return a.map(x => ({ x, s: String(x * $i) })); }" 300 >"p/m$i.ts"
	done
	printf 'all: %s\n%%.js: %%.ts\n\ttsc --lib es5 --skipLibCheck --typeRoots . $<\n' "$(echo m{1..8}.js)" >p/Makefile
	same_as_plain 0 5 'make -j 8' "$(checksums '.*\.js')"
}

@test "javac under make" {
	mkdir p
	for i in {1..8}; do
		echo "class C$i { $(seq -f "int f%g(int[] a) { int s = 0; for (int x : a) s += x * $i; return s; }" 500) }" >"p/C$i.java"
	done
	printf 'all: %s\n%%.class: %%.java\n\tjavac $<\n' "$(echo C{1..8}.class)" >p/Makefile
	same_as_plain 0 5 'make -j 8' "$(checksums '.*\.class')"
}
