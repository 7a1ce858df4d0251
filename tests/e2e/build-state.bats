#!/usr/bin/env bats
# Where a build keeps its history, and who finds it there.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

enter_tree() {
	mkdir -m 777 "$WORK/$1"
	cd "$WORK/$1" || return
	hungry_c x 20 >x.c
}

build() {
	"$@" highwater build --quiet --record "$WORK/trace.$RANDOM" -- cc -w -c x.c
}

# bats test_tags=check
@test "a build leaves nothing in its tree, and report finds each tree's own history" {
	enter_tree one
	build
	[[ $(ls -A) == $'x.c\nx.o' && $(stat -c %a "$XDG_STATE_HOME"/highwater/builds/one-*) == 700 ]]
	enter_tree two
	run -255 highwater report
	run -1 highwater build --quiet -- cc -c missing.c
	[[ $(highwater failures) == *'cc -c missing.c'* ]]
	cd ../one
	[[ $(highwater report) == 'cc -w -c x.c'*'1 step: 1 done'* ]]

	highwater run --quiet -- echo ::: a
	[[ $(highwater report) == echo*'cc -w -c x.c'* ]]
	build
	[[ $(highwater report) == 'cc -w -c x.c'*echo* ]]
}

@test "the history in an existing .highwater is read, and left as it is" {
	enter_tree old
	highwater build --quiet --state .highwater -- cc -w -c x.c
	[[ $(highwater report) == *'1 step: 1 done'* ]]
	cksum .highwater/*.db >before
	hw build -- cc -w -c x.c -DAGAIN
	trace_has 'map(select(.name == "x.o")) | .[0].expected_bytes | mib > 20'
	cksum .highwater/*.db | diff before -
	[[ $(highwater report) == *-DAGAIN* ]]
}

@test "the history of a tree that has not been built for months is removed" {
	for tree in old recent; do
		enter_tree $tree
		build
	done
	touch -d '100 days ago' "$XDG_STATE_HOME"/highwater/builds/old-*
	enter_tree new
	build
	[[ $(cd "$XDG_STATE_HOME/highwater/builds" && echo *) =~ ^new-[0-9a-f]+\ recent-[0-9a-f]+$ ]]
}

@test "under sudo the history is the caller's, and a user with no home has one too" {
	share_programs
	enter_tree tree
	install -d -o nobody "$WORK/home" "$WORK/var"
	chmod 777 "$WORK/var"
	sed "s|^\(nobody\(:[^:]*\)\{4\}\):[^:]*|\1:$WORK/home|" /etc/passwd >"$WORK/passwd"
	host=(unshare --mount sh -c 'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/var" /var/tmp && exec "$@"' "$WORK")
	sudo=("${host[@]}" env -u XDG_STATE_HOME HOME=/root SUDO_UID=65534)

	build "${sudo[@]}"
	[[ -z $(find "$WORK/home" ! -user nobody) && $(echo "$WORK"/home/.local/state/highwater/builds/tree-*/*.db) != *'*'* ]]
	"${host[@]}" "${UNPRIVILEGED[@]}" env "HOME=$WORK/home" highwater report | grep -q '1 done'
	"${sudo[@]}" highwater report | grep -q '1 done'

	homeless=("${host[@]}" "${UNPRIVILEGED[@]}" env -u XDG_STATE_HOME HOME=/nonexistent)
	run build "${homeless[@]}"
	[[ $status == 0 && -z $output && $(ls -A) == $'x.c\nx.o' ]]
	"${homeless[@]}" highwater report | grep -q '1 done'
}
