#!/usr/bin/env bats
# What an incident says about its victim, and the incidents that are no stops.
# shellcheck disable=SC2154,SC2016,SC2034

load daemon

ID=$(printf '%064x' 3735928559)

# incident_is JQ-CONDITION [COMMAND-PREFIX...]: there is one, and this holds for it
incident_is() {
	await eval 'highwater incidents --state state --json 2>/dev/null | jq -e ".incidents[0]" >/dev/null'
	"${@:2}" highwater incidents --state state
	"${@:2}" highwater incidents --state state --json | jq -e "def mib: . / $MIB; .incidents | length == 1 and (.[0] | $1)"
}

metric_is() {
	grep -qE "^highwater_$1\{source=\"hw\"$2\} $3\$" hw.prom
}

# bats test_tags=guest:old
@test "an incident has the victim's command line, pod, curve and stack, which only root and its user can read" {
	share_programs
	PATH=$PATH:$ROOT/build
	mount -t tmpfs none /var/log
	mkdir /var/log/containers
	ln -s /nowhere "/var/log/containers/web-5d9_shop_api-$ID.log"
	guard_cgroup 100 --metrics hw.prom
	resident "cri-containerd-$ID.scope" "${UNPRIVILEGED[@]}" hog say password touch 40 await go touch 300
	await eval 'highwater status --json | jq -e "any(.. | .units?[]?; .usage_bytes > 39 * $MIB)" >/dev/null'
	touch go
	await logged 'has gone after'
	dismiss
	umount /var/log

	incident_is '.dryrun == false and (.victim | .command == "hog say password touch 40 await go touch 300" and
		.container == "api" and .pod == "web-5d9" and .namespace == "shop" and
		(.stack | map(.function) | index("main") > index("step_touch")) and
		(.curve | (.[0].usage_bytes | mib < 20) and any(.usage_bytes | mib | . > 39 and . < 45) and
			(.[-1] | .before_ms == 0 and (.usage_bytes | mib > 80))))' "${UNPRIVILEGED[@]}"
	[[ $(highwater incidents --state state) == *"pod: web-5d9"*"its memory over the last"*"█"*"one sample"*"main (hog)"* ]]
	run -0 setpriv --reuid daemon --regid daemon --clear-groups highwater incidents --state state
	[[ $output == "no incident of yours"* ]]
	run -1 grep -E 'password|step_touch' log hw.prom trace
	metric_is rule_stops_total ',rule="growth"' 1
	metric_is stops_total '' 1
	[[ -z ${KEEP_INCIDENT:-} ]] || echo "# incident $(<state/incidents.jsonl)" >&3
}

# bats test_tags=guest:new
@test "a kill by the kernel at a cgroup's limit is an incident, also for a process that was asleep" {
	new_slice
	guard_host 600 --metrics hw.prom
	unit app.service
	echo 100M >"$GROUP/app.service/memory.max"
	resident app.service hog name eater touch 200
	ends_with 137
	incident_is '.rule == "kernel" and .outcome == "killed" and (.limit_bytes | mib) == 100 and (.victim |
		.process == "eater" and .command == "hog name eater touch 200" and (.cgroup | endswith(".slice/app.service")) and
		(.curve[0].usage_bytes | mib < 50) and (.curve[-1].usage_bytes | mib > 90))'
	[[ $(highwater incidents --state state) == *"limit of 100 MiB"*"the kernel killed eater"*"█"* ]]

	rm state/incidents.jsonl
	settled app.service sleeper touch 70
	resident app.service hog touch 50
	ends_with 0
	incident_is '.victim.command == "hog name sleeper touch 70 mark sleeper hang"'
	dismiss
	logged 'the kernel has killed sleeper'
	metric_is kernel_kills_total '' 2
	metric_is stops_total '' 0
}

# bats test_tags=guest:new
@test "a dry run records one incident for one shortage, and counts no stop" {
	guard_cgroup 60 --dryrun --metrics hw.prom
	settled . grower ramp 115 80
	await eval '(($(grep -c "\"did\":\"stop\"" trace) >= 3))'
	dismiss
	incident_is '.dryrun and .outcome == "none" and .victim.process == "grower" and (.victim.command | startswith("hog name"))'
	[[ $(highwater incidents --state state) == *"dry run: "*"no signal was sent"* ]]
	run ! ls state/history*
	metric_is stops_total '' 0
	metric_is dryrun_stops_total '' 1
	all_awake grower
}

# bats test_tags=slow
@test "an incident that a full disk refuses is still listed, and the journal has the stop's fields" {
	mkdir state
	mount -t tmpfs -o size=4k none state
	head -c 4096 /dev/zero >state/full
	mkdir -p /run/systemd/journal
	/lib/systemd/systemd-journald 3>&- &
	helper=$!
	await test -S /run/systemd/journal/stdout

	new_cgroup 164M
	echo 0 >"$GROUP/memory.swap.max"
	systemd-cat sh -c 'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@"' - \
		highwaterd --cgroup "$GROUP" --reserve 64M --state state --metrics hw.prom 3>&- &
	runner=$!
	await eval 'journalctl -q | grep -q guarding'
	resident . hog name $'two\nlines' touch 300
	incident_is '.victim.usage_bytes | mib > 80'
	dismiss
	run -0 --separate-stderr highwater incidents --state ./state/
	[[ $stderr == *"could not write 1 of these incidents"* ]]
	metric_is incidents_unsaved_total '' 1
	umount state

	journalctl -o json "MESSAGE_ID=$(grep -oP 'MESSAGE_ID=\K\w+' "$ROOT/docs/incidents.md")" | jq -es 'length == 1 and (.[0] |
		.HIGHWATER_RULE == "growth" and .HIGHWATER_NAME == "two\\x0alines" and (.HIGHWATER_USAGE_BYTES | tonumber > 80e6))'
	(($(journalctl -q | grep -c 'stopped two') == 1))
}
