#!/usr/bin/env bats
# The project's own check of the direction of includes.
# bats file_tags=check

load helpers

# include FILE HEADER: makes a source tree whose only file has this one include, and checks it
include() {
	rm -rf tree
	mkdir -p tree/bpf tree/user "tree/${1%/*}"
	echo "#include \"$2\"" >"tree/$1"
	run --separate-stderr "$ROOT/tools/lint/includes" tree
}

@test "the include check accepts a folder's own headers and those of lower rows" {
	include user/engine/loop.c engine/policy/policy.h
	[[ $status == 0 ]]
	include user/engine/loop.c journal/journal.h
	[[ $status == 0 ]]
}

@test "the include check fails on an include that goes the wrong way" {
	include user/journal/journal.h batch/input/job.h
	refused 1 'journal.h:1: user/journal may not include from user/batch'
	include user/daemon/kill.c engine/runner.h
	refused 1 'user/daemon may not include from user/engine'
	include bpf/common/rss.h daemon/maps.h
	refused 1 'bpf/common may not include from bpf/daemon'
	include user/engine/policy/job.c base/clock.h
	refused 1 'a policy is pure, and may not include base/clock.h'
	include user/new/new.c base/util.h
	refused 1 'has no row'
}

@test "the engine may mention a client in a comment, but not in an identifier" {
	include user/engine/loop.c base/util.h
	echo '/* as in a build */ int execvp; char *key = "is_build";' >>tree/user/engine/loop.c
	"$ROOT/tools/lint/includes" tree
	echo 'bool is_build;' >>tree/user/engine/loop.c
	run --separate-stderr "$ROOT/tools/lint/includes" tree
	refused 1 'loop.c:3: the engine names no client, so is_build'
}
