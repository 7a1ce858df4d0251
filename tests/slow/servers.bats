#!/usr/bin/env bats
# Build tools that hand their work to a server, and the recipes that bring that work into the budget.
# shellcheck disable=SC2154,SC2016

load ../e2e/helpers
load ../e2e/builds

before_teardown() {
	[[ -z ${STOP_SERVER:-} ]] || $STOP_SERVER >/dev/null 2>&1 || true
}

# told NAME RECIPE: in one line
told() {
	((status == 0))
	[[ $(grep 'works outside the build' <<<"$stderr") =~ ^highwater:\ $1[^$'\n']*$2[^$'\n']*$ ]]
}

# counted MIB
counted() {
	[[ $status == 0 && $stderr != *'outside the build'* ]]
	summary_is ".peak_bytes | mib > $1"
}

sccache_project() {
	export SCCACHE_DIR=$WORK/cache SCCACHE_CONF=$WORK/none SCCACHE_IDLE_TIMEOUT=60 SCCACHE_SERVER_PORT
	SCCACHE_SERVER_PORT=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
	STOP_SERVER='sccache --stop-server'
	c_project p
	stand_in cc 'exec sccache /usr/bin/gcc "$@"'
}

@test "sccache's server outlives the compile that starts it, and its compiles are steps" {
	sccache_project
	# Clients that start the server at the same time fail by themselves, now and then.
	hw build -j 4 --budget 150M -- sh -ec 'export CC=$PWD/tools/cc; make -C p a.o; make -C p -j; sccache --show-stats'
	counted 40
	[[ $stderr != *'.o left running'* && $output =~ Cache\ misses\ +5 ]]
	grep -q '"name":"p/a.o"' trace
	p/program
}

@test "an sccache server that runs already is named, and its compiles are steps all the same" {
	sccache_project
	sccache --start-server 3>&-
	hw build -j 4 --budget 150M -- make -C p -j "CC=$PWD/tools/cc"
	told "sccache's server" "sccache --stop-server"
	summary_is '.peak_bytes | mib > 40'
	p/program

	sccache --stop-server
	rm -r cache p/*.o
	hw build -j 4 --budget 150M -- sh -ec 'sccache --start-server; make -C p -j CC=$PWD/tools/cc'
	counted 40
}

@test "Gradle's daemon is named, and --no-daemon brings its work in" {
	export GRADLE_USER_HOME=$WORK/gradle
	STOP_SERVER='gradle --offline --stop'
	mkdir -p src/main/java
	echo 'class A {}' >src/main/java/A.java
	echo "apply plugin: 'java'" >build.gradle
	gradle --offline -q help >/dev/null 3>&-

	hw build -- gradle --offline -q compileJava
	told "Gradle's daemon" --no-daemon
	rm -r build
	hw build -- gradle --offline -q --no-daemon compileJava
	counted 100
	[[ -e build/classes/java/main/A.class ]]
}

@test "Bazel's server is named, and shutdown or --batch brings its work in" {
	bazel=(bazel --output_user_root "$WORK/bazel" --nohome_rc)
	STOP_SERVER="${bazel[*]} shutdown"
	touch WORKSPACE
	printf 'genrule(name = "a", outs = ["a.txt"], cmd = "%s touch 600 sleep 1000; echo > $@")\n' "$(command -v hog)" >BUILD
	"${bazel[@]}" info >/dev/null 3>&-

	hw build -- "${bazel[@]}" build //:a
	told "Bazel's server" --batch
	"${bazel[@]}" clean
	"${bazel[@]}" shutdown
	hw build -- "${bazel[@]}" build //:a
	counted 600
	rm -f bazel-bin/a.txt
	hw build -- "${bazel[@]}" --batch build //:a
	counted 600
}
