#!/usr/bin/env bats
# With Debian's slurmctld, slurmd and munge. tools/test/slurm runs these in the guest.
# shellcheck disable=SC2154,SC2016

load ../guest/daemon
load slurm

setup_file() {
	start_cluster 3>&-
}

teardown_file() {
	stop_cluster
}

join_cluster() {
	share_programs
	PATH=$PATH:$SLURM_ROOT/usr/bin:$ROOT/build
}

# submit SBATCH-ARGUMENT...: as a user without privileges, and prints the job's number
submit() {
	"${UNPRIVILEGED[@]}" sbatch --parsable --cpus-per-task 1 "$@"
}

# queue_is TEXT: the jobs that have not ended
queue_is() {
	[[ $(squeue --noheader --format %i | xargs) == "$1" ]] || { sleep 1 && false; }
}

@test "the manual's array does every item once, though a task is cancelled and resubmitted" {
	join_cluster
	awk '/^```/ && copying { exit } copying; /^```sh cluster/ { copying = 1 }' "$ROOT/docs/clusters.md" >array.sh
	seq 12 >items.txt
	stuck=$(highwater run --dry-run --shard 2/3 -a items.txt echo | tail -n 1 | cut -d ' ' -f 2)
	printf '%s\n' '#!/bin/sh' "[ \$1 != $stuck ] || hog mark waiting await go" 'echo $1 | tee -a ran' >work
	chmod +x work

	array=$(submit --mem 300M array.sh)
	await test -s waiting
	await queue_is "${array}_2"
	highwater report --json >summary
	summary_is '.state == "running" and .totals.done == 11'

	scancel "${array}_2"
	await queue_is ""
	all_gone waiting
	highwater report --json >summary
	summary_is '.state == "interrupted" or .totals.failed == 1'

	touch go
	submit --mem 300M --array 2 array.sh
	await queue_is ""
	cat shard-*.log >log
	[[ $(sort -n ran) == "$(seq 12)" && $(sort -n results/*) == "$(seq 12)" ]]
	(($(grep -cE '^budget .* under the 300 MiB limit of .*/job_[0-9]+.*poll sensor, which brakes later' log) == 4))
	highwater report --json >summary
	summary_is '.state == "finished" and .totals.done == 12 and [.runs[].shard] == [1, 2, 2, 3]'
	summary_is 'all(.runs[]; .sensor == "poll" and (.budget_bytes | mib | . > 150 and . < 210))'
}

@test "the daemon requeues a runaway job as often as it may, and its neighbour lives" {
	join_cluster
	neighbour=$(submit --mem 200M --wrap 'hog touch 100 mark neighbour await go mark lived')
	await test -s neighbour

	guard_host 250 --slurm-requeue 1
	runaway=$(submit --mem 3000M --wrap 'echo "${SLURM_RESTART_COUNT:-0}" >>starts; hog ramp 2000 5')
	await logged "requeued Slurm job $runaway \(1 of 1\)"
	await logged "Slurm job $runaway is not requeued"
	await queue_is "$neighbour"
	[[ $(xargs <starts) == "0 1" && $(oom_kills) == 0 ]]

	awake "$(<neighbour)"
	touch go
	await queue_is ""
	[[ -s lived && $(scontrol show job "$neighbour") == *JobState=COMPLETED*Restarts=0* ]]
	dismiss
}
