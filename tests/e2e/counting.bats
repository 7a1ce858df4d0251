#!/usr/bin/env bats
# bats file_tags=slow,poll
# What counts as a job's usage, and what does not.
# shellcheck disable=SC2154

load helpers

# bats test_tags=guest:old
@test "a large parent that starts many children is counted once" {
	local times=100

	[[ -z ${IN_GUEST:-} ]] || times=20
	hw exec --mem 400M -- hog touch 250 spawn fork $times spawn vfork $times spawn posix_spawn $times
	((status == 0))
	summary_is '.stops == 0 and (.peak_bytes | mib | . > 245 and . < 265)'
	trace_has 'all(.braked != true and .do != "pause")'
}

# bats test_tags=guest:old
@test "an address space that vfork has lent out is counted once" {
	hw exec --mem 100M -- hog touch 70 borrow sleep 500 touch 10 sleep 300
	((status == 0))
	summary_is '.peak_bytes | mib | . > 78 and . < 90'
}

@test "a thread that grows after the main thread has exited is measured and stopped" {
	hw exec --mem 64M -- hog leave touch 200 hang
	((status == 137))
	[[ $stderr == *"past its cap of 64 MiB"* ]]
}

@test "a spike in the last 50 ms is in the peak, within 2%" {
	hw exec -- hog touch 50 sleep 1000 touch 350 sleep 50
	summary_is '.peak_bytes | mib | . > 392 and . < 408'
}

@test "address space is not usage" {
	hw exec --mem 200M -- hog reserve 8192 rewrite 30 sleep 200 say ran
	[[ $status == 0 && $output == ran ]]
	summary_is '.peak_bytes | mib < 40'
}

# bats test_tags=guest:old
@test "lazily freed pages are not usage" {
	hw exec --mem 100M -- hog touch 80 lazyfree touch 80 sleep 300
	((status == 0))
}

@test "a grandchild that has left the session is counted, and ends with the job" {
	hw run --mem 64M -c 'hog daemon mark pid touch {} hang; hog hang' ::: 200
	[[ $status == 1 && $stderr == *"past its cap"* ]]
	all_gone pid
}
