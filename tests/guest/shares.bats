#!/usr/bin/env bats
# bats file_tags=slow
# Several runs whose room is a cgroup's limit, and is really used up.
# shellcheck disable=SC2154,SC2016

load ../guest/helpers

# builds CGROUP... -- ARGUMENT...: one build in each, all at once. Build N writes N.json and N.trace.
builds() {
	local groups=() pids=() n

	while [[ $1 != -- ]]; do
		groups+=("$1")
		shift
	done
	kills=$(oom_kills)
	for n in "${!groups[@]}"; do
		inside "${groups[n]}" timeout "$PATIENCE_S" highwater build --sensor "$SENSOR" --cgroups off --reserve 40M --state "state$n" --summary "$n.json" \
			--record "$n.trace" "${@:2}" </dev/null 2>>log 3>&- &
		pids+=($!)
	done
	for n in "${!pids[@]}"; do
		wait "${pids[n]}"
		highwater replay --check "$n.trace"
	done
	(($(oom_kills) == kills))
}

# rules COUNT 'RECIPE'
rules() {
	printf '.PHONY: all\nall: $(shell seq %s)\n%%:\n\t@%s\n' "$1" "$2" >Makefile
}

@test "three builds whose steps each need two thirds of the room take turns" {
	new_cgroup 400M
	rules 3 'hog ramp 180 1 sleep 500 mark ended'
	builds "$GROUP" "$GROUP" "$GROUP" -- -j 1 --step hog -- make
	has_lines 9 ended
	jq -es 'map(.stops) | add <= 4' ./?.json
	grep -q '"reason":"other_runs"' ./?.trace
}

@test "a step that fits in no room is too big at once, although other runs wait" {
	new_cgroup 300M
	rules 1 'hog ramp 400 1'
	SENSOR=poll run builds "$GROUP" "$GROUP" -- --step hog -- make
	(($(grep -c 'is too big' log) == 2))
}

@test "three suites whose tests cannot be run again all finish" {
	new_cgroup 420M
	rules 4 'hog ramp 80 1 sleep 200 mark ended'
	builds "$GROUP" "$GROUP" "$GROUP" -- -- make -j4
	has_lines 12 ended
	jq -es 'map(.stops) | add == 0' ./?.json
}

@test "runs under different limits share nothing" {
	new_cgroup 200M
	mkdir "$GROUP-2"
	echo 200M >"$GROUP-2/memory.max"
	rules 1 'hog touch 80 mark "$$PPID.held" sleep 3000'
	builds "$GROUP" "$GROUP-2" -- --step hog -- make
	run ! grep -q '"runs"' ./?.trace
}
