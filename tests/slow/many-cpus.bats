#!/usr/bin/env bats
# The error of the per-CPU batches, in a guest with many CPUs: tools/test/stress starts it. The
# runner is suspended, so BPF's figure is the only one. The workload counts what it has touched.
# shellcheck disable=SC2154

load ../guest/helpers

CPUS=$(nproc)
BATCH_KIB=$((4 * (CPUS > 16 ? 2 * CPUS : 32)))
CAP_MIB=96

# held_within KIB: the job is suspended, and no further than that from its cap
held_within() {
	local past_kib

	await suspended "$(<worker)"
	past_kib=$(($(od -An -td8 count) / 1024 - CAP_MIB * 1024))
	echo "# $past_kib KiB past the line on $CPUS CPUs, of at most $1" >&3
	((${past_kib#-} <= $1))
}

# What is not the batches: the program itself, its threads' stacks, and one process's own 128 KiB.
SLACK_KIB=$((512 + 16 * CPUS))

@test "with a thread on each CPU, RSS is at most one batch for each behind" {
	((CPUS > 16))
	unleash "--mem ${CAP_MIB}M --margin 200M" mark worker everywhere touch $((4 * CAP_MIB))
	await test -s worker
	held_within $((CPUS * BATCH_KIB + SLACK_KIB))
}

@test "and so is copy-on-write" {
	unleash "--mem ${CAP_MIB}M --margin 200M" touch 64 fork 1 mark worker everywhere rewrite 64
	await test -s worker
	held_within $(((CPUS + 1) * BATCH_KIB + SLACK_KIB))
}

@test "the shared ledger is written once for a batch of faults, not for each" {
	local pages=$((2 * 64 * 256)) id

	start exec -- hog touch 64 fork 1 everywhere rewrite 64 mark pid hang
	await test -s pid
	id=$(bpftool -j map show name hw_jobs | jq .id)
	bpftool map dump id "$id" | jq -e --argjson most $((pages / 16)) '.[0].value.changes | debug | . > 0 and . < $most'
}
