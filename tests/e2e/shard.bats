#!/usr/bin/env bats
# bats file_tags=check
# --shard: each item in exactly one shard, and a state for each.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031

load helpers

# each_shard COMMAND...: runs it with each of three shards as $shard, and sorts all the output
each_shard() {
	for shard in 1/3 2/3 3/3; do "$@"; done | sort
}

dry() {
	highwater run --dry-run --shard "$shard" "$@"
}

piped() {
	seq 40 | dry "$@"
}

@test "every kind of input gives each item to exactly one shard" {
	seq 40 >list
	tr '\n' '\0' <list >nul
	sed 's/.*/echo &/' list >commands
	sed 's/.*/{"command": "&"}/' commands >manifest
	all=$(sort commands)

	[[ $(each_shard dry echo ::: {1..40}) == "$all" ]]
	[[ $(each_shard dry -a list echo) == "$all" ]]
	[[ $(each_shard dry -0 -a nul echo) == "$all" ]]
	[[ $(each_shard dry -a commands) == "$all" ]]
	[[ $(each_shard dry --manifest manifest) == "$all" ]]
	[[ $(each_shard piped echo) == "$all" ]]
	[[ $(each_shard dry -n 4 -a list echo | grep -o '[0-9]\+' | sort -n) == "$(<list)" ]]
	[[ $(each_shard dry echo '{#}' {} :::: list ::: a b) == "$(highwater run --dry-run echo '{#}' {} :::: list ::: a b | sort)" ]]
}

@test "an item stays in its shard when the input is reordered or extended, and in later versions" {
	shard=2/3
	[[ $(dry echo ::: {a..l} | cut -c 6 | xargs) == "c f" ]]
	[[ $(dry echo ::: 7 8 {l..a} 9 | cut -c 6 | grep '[a-l]' | sort | xargs) == "c f" ]]
}

@test "shards are about equal, even of items whose bytes are all even" {
	printf '%s\n' {0,2,4,6,8}{0,2,4,6,8}{0,2,4,6,8}{0,2,4,6,8}{0,2,4,6,8} >list
	for shard in 1/4 2/4 3/4 4/4; do
		count=$(dry -a list echo | wc -l)
		((count > 700 && count < 860))
	done
}

@test "shards run at once on one state folder, and each resumes by itself" {
	batch=(--quiet --resume -c 'echo {} >>ran; hog await go; [ ! -e fail ]' ::: {1..12})
	touch fail
	highwater run --shard 1/2 -j 1 "${batch[@]}" 3>&- &
	helper=$!
	start run --shard 2/2 -j 1 "${batch[@]}"
	await has_lines 2 ran
	touch go
	finish
	wait "$helper" || true
	[[ $(sort -n ran) == "$(seq 12)" && $(echo .highwater/*) == ".highwater/shard-1-of-2 .highwater/shard-2-of-2" ]]

	rm fail ran
	hw run --shard 2/2 "${batch[@]}"
	summary_is ".done == $(wc -l <ran) and .jobs == .done and .done < 12"
	[[ -z $(highwater run --dry-run --shard 2/2 "${batch[@]}") ]]
	hw run --shard 1/2 "${batch[@]}"
	[[ $(sort -n ran) == "$(seq 12)" ]]
}
