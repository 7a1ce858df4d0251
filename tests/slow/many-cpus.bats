#!/usr/bin/env bats
# The brake in a guest with many CPUs: tools/test/stress starts it. The workload counts what it has touched.
# shellcheck disable=SC2154

load ../guest/helpers

CPUS=$(nproc)
BATCH_KIB=$((4 * (CPUS > 16 ? 2 * CPUS : 32)))
CAP_MIB=96
MARGIN_MIB=48

# What is not the batches: the program itself, its threads' stacks, and one process's own 128 KiB.
SLACK_KIB=$((512 + 16 * CPUS))

# touched_within MIB KIB: what the job has touched is no further than KIB from MIB
touched_within() {
	local past_kib=$(($(od -An -td8 count) / 1024 - $1 * 1024))

	echo "# $past_kib KiB past the line on $CPUS CPUs, of at most $2" >&3
	((${past_kib#-} <= $2))
}

# suspended_within KIB STEP...
# The runner is suspended, so BPF's figure is the only one, and the line is that for SIGSTOP.
suspended_within() {
	unleash "--mem ${CAP_MIB}M --margin ${MARGIN_MIB}M" "${@:2}"
	await test -s worker
	await suspended "$(<worker)"
	touched_within $((CAP_MIB + MARGIN_MIB / 2)) "$1"
}

@test "with a thread on each CPU, a job gets at most 2 MiB past its cap for each" {
	((CPUS > 16))
	hw exec --mem ${CAP_MIB}M --margin 400M -- hog count count everywhere touch $((6 * CAP_MIB)) hang
	((status == 137))
	summary_is '.parks > 0 and .suspensions == 0'
	touched_within $CAP_MIB $((CPUS * 2048))
}

@test "RSS is at most one batch behind for each CPU" {
	suspended_within $((CPUS * BATCH_KIB + SLACK_KIB)) mark worker everywhere touch $((4 * CAP_MIB))
}

@test "and so is copy-on-write" {
	suspended_within $(((CPUS + 1) * BATCH_KIB + SLACK_KIB)) touch 80 fork 1 mark worker everywhere rewrite 80
}

@test "the shared ledger is written once for a batch of faults, not for each" {
	local pages=$((2 * 64 * 256)) id

	start exec -- hog touch 64 fork 1 everywhere rewrite 64 mark pid hang
	await test -s pid
	id=$(bpftool -j map show name hw_jobs | jq .id)
	bpftool map dump id "$id" | jq -e --argjson most $((pages / 16)) '.[0].value.changes | debug | . > 0 and . < $most'
}
