#!/usr/bin/env bats
# Real projects, from Debian's source packages, build in a tight budget and then pass their own tests.
# shellcheck disable=SC2154

load ../e2e/helpers
load ../e2e/builds

# builds_in BUDGET PACKAGE 'SHELL TEXT'
builds_in() {
	cp -a "$("$ROOT/tools/test/debian-source" "$2")" project
	cd project || return
	PATIENCE_S=900 hw build -j 4 --budget "$1" -- sh -ec "$3"
	echo "# $2: ${stderr##*$'\n'}" >&3
	((status == 0))
	summary_is '.done >= 3 and .too_big == 0'
	# The budget was tight: the build tool and its four largest steps would not fit together.
	trace_has "did(\"finish\") | map(.usage_bytes // 0) | sort | .[-5:] | add > $(jq .budget_bytes summary)"
}

@test "zlib builds with configure and make" {
	builds_in 50M zlib "./configure; make -j"
	make test
}

@test "JsonCpp builds with CMake and LTO" {
	builds_in 300M libjsoncpp "cmake -B out -G Ninja -DCMAKE_CXX_FLAGS='-O1 -flto=4' -DBUILD_STATIC_LIBS=OFF -DBUILD_OBJECT_LIBS=OFF \
		-DJSONCPP_WITH_POST_BUILD_UNITTEST=OFF; ninja -C out -j 16"
	grep -q '"name":"[^"]* (ltrans' trace
	ctest --test-dir out --no-tests=error
}

@test "FriBidi builds with Meson" {
	# Meson uses ccache wherever that is installed.
	export CCACHE_DISABLE=1
	builds_in 80M fribidi "meson setup out -Ddocs=false; ninja -C out -j 16"
	meson test -C out
}

@test "the libc crate builds with cargo" {
	export PATH=$ROOT/build:/usr/bin CARGO_HOME=$WORK/cargo
	# Its one optional dependency is for building Rust itself, and would have to be downloaded.
	builds_in 200M rust-libc "sed -i '/^\[dependencies.rustc-std/,/^$/d; /rustc-std-workspace-core/d' Cargo.toml
		cargo test --offline --no-run -j 8"
	cargo test --offline
}
