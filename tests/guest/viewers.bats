#!/usr/bin/env bats
# The daemon in status, the metrics and bpftool.
# shellcheck disable=SC2154,SC2034

load daemon
load ../e2e/viewers
load ../e2e/examples

# bats test_tags=guest:old
@test "status, the metrics and the manual's examples show the daemon" {
	bystander name $'a\n\e[31m' touch 64
	guard --metrics daemon.prom
	await status_is '.daemons[0].jobs // [] | any(.name == "a\\x0a\\x1b[31m" and (.usage_bytes | mib >= 60))'
	jq -e '.daemons[0] | .usage_bytes > 0 and .usage_bytes < .budget_bytes and .hold == null' seen
	PROGRAMS=$PATH
	share_programs
	await status_is '.daemons[0] | .command == "highwaterd" and (.jobs | length > 0 and all(.name == "highwater"))' "${UNPRIVILEGED[@]}"

	await metric_is up 1
	PATH=$PROGRAMS run_all_examples guest
	dismiss
	metric_is up 0
	[[ -z $(ls run) ]]
}

# bats test_tags=slow
@test "a user who asks the daemon without a break keeps no other user from status" {
	guard
	share_programs
	"${UNPRIVILEGED[@]}" python3 -c 'import itertools, socket, sys
for count in itertools.count():
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as viewer:
        viewer.connect_ex(sys.argv[1])
    if count == 2000:
        open("asking", "w")' run/daemon.* 3>&- &
	helper=$!
	await test -e asking
	for _ in 1 2 3 4 5; do
		status_is '.daemons[0].usage_bytes > 0' setpriv --reuid daemon --regid daemon --clear-groups
	done
}
