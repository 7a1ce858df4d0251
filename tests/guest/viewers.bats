#!/usr/bin/env bats
# bats file_tags=guest:old
# The daemon in status, the metrics and bpftool.
# shellcheck disable=SC2154

load daemon
load ../e2e/viewers
load ../e2e/examples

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
