#!/usr/bin/env bats
# bats file_tags=slow,serial
# The hooks beyond rss_stat. With a poll of a minute, only a hook can be what acts.
# shellcheck disable=SC2154

load helpers

# bats test_tags=guest:old
@test "copy-on-write is braked at the cap, though RSS never moves" {
	unleash "--mem 150M --margin 10M --poll 60s" touch 100 fork 1 mark child rewrite 100
	await test -s child
	await suspended "$(<child)"
	(($(touched_mib) >= 140 && $(touched_mib) <= 158))

	kill -CONT "$runner"
	finish
	((status == 137))
	trace_has 'any(.braked and .cause == "copy_on_write")'
}

# bats test_tags=guest:old
@test "rewriting pages that are no longer shared is no growth" {
	hw exec --mem 150M --poll 60s -- hog touch 100 spawn fork 1 rewrite 100 spawn fork 1 rewrite 100
	((status == 0))
	trace_has 'all(.braked != true)'
}

# bats test_tags=guest:old
@test "allocations that RSS does not show wake user space" {
	hw exec --mem 64M --poll 60s -- hog memfd 300
	((status == 137))
	trace_has 'any(.cause == "allocation")'
}

@test "if that alarm goes unanswered, BPF brakes" {
	unleash "--mem 64M --margin 100M" memfd-slowly 300
	await suspended "$(<pid)"
	[[ ! -e survived ]]
}

@test "a kernel without the optional hooks still gets the BPF sensor" {
	LC_ALL=C sed 's/btf_trace_page_fault_user/btf_trace_page_fault_none/; s/btf_trace_mark_victim/btf_trace_mark_nobody/' \
		/sys/kernel/btf/vmlinux >btf
	run --separate-stderr unshare --mount sh -c \
		'mount --bind btf /sys/kernel/btf/vmlinux && highwater exec --sensor bpf --verbose --mem 64M hog touch 200'
	[[ $status == 137 && $stderr == *"no page_fault_user tracepoint"*"no mark_victim tracepoint"* ]]
}

count_links() {
	grep -rls '^link_type' "/proc/$runner/fdinfo" | wc -l
}

has_links() {
	(($(count_links) == $1))
}

# idle_job OPTION STEP...: ends the last one, and starts a job that waits for the file go
idle_job() {
	[[ -z $runner ]] || { kill "$runner" && finish; }
	rm -f pid go
	start exec --user nobody --poll 10ms "$1" -- hog mark pid await go "${@:2}" hang
	await test -s pid
}

# Another program's memory can turn the hooks on too, so this may take more than one try.
starts_with_links() {
	idle_job --quiet "${@:2}"
	has_links "$1"
}

@test "far from any line three programs wait, until memory turns up that RSS does not show" {
	share_programs
	idle_job --mem=64M
	all=$(count_links)
	for steps in "memfd 150" "touch 150 fork 1 rewrite 150"; do
		# shellcheck disable=SC2086
		await starts_with_links $((all - 3)) $steps
		touch go
		await has_links "$all"
	done
}

@test "with the budget in reach, every hook is on before the first job" {
	unleash "--budget 64M --margin 100M" memfd-slowly 300
	await suspended "$(<pid)"
	[[ ! -e survived ]]
}

# gets_links COUNT: within five seconds of the runner's own time, which is longer than a hook lingers
gets_links() {
	local polls

	polls=$(grep -c '"saw":"poll"' trace)
	await eval "has_links $1 || polled $((polls + 500))"
	has_links "$1"
}

# Another program's memory can keep the hooks on for the rest of a run, so this too may take more than one try.
follows_a_job() {
	kill "$runner" && finish
	rm -f began grow end
	start run -j 2 --budget 100% --poll 10ms --manifest manifest
	await test -s began && gets_links $(($1 - 1)) &&
		touch grow && gets_links "$1" &&
		touch end && gets_links $(($1 - 3))
}

@test "the hook for copies comes on as a job nears its cap, and the hooks go off when no job needs them" {
	share_programs
	printf '%s\n' '{"command": "hog mark began await grow touch 150 await end", "mem": "600M"}' '{"command": "hog hang"}' >manifest
	idle_job --mem=64M
	await follows_a_job "$(count_links)"
}
