#!/usr/bin/env bats
# bats file_tags=slow,poll,serial
# No job is stopped for memory that it does not use, and none hides memory that it does use.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031

load helpers

maps_three_views() {
	hw exec --mem 300M -- hog views 3 150 sleep 500 say whole
	[[ $status == 0 && $output == whole ]]
	summary_is '.stops == 0 and (.peak_bytes | mib | . > 145 and . < 200)'
}

@test "a page counts once, however often one process maps it" {
	with_each_sensor maps_three_views
}

churns_beside_a_holder() {
	jq -nc --arg shm "$SHM" '
		{command: ["sh", "-c", "hog await started; for n in $(seq 30); do hog write $0/a$n 10; done; hog sleep 300 mark held", $shm], mem: "400M"},
		{command: ["sh", "-c", "until [ -e held ]; do hog write $0/b 10 mark started; rm $0/b; done", $shm], mem: "50M"}' >manifest
	hw run -j 2 --manifest manifest
	[[ $status == 0 && $stderr != *"delete its files"* ]]
	summary_is '.done == 2 and .stops == 0'
}

@test "a job that writes and deletes in tmpfs is not charged for another job's files" {
	with_each_sensor churns_beside_a_holder
}

@test "a job that writes and deletes in tmpfs is not charged for another program's files" {
	start exec --mem 50M -- sh -c "until [ -e finish ]; do hog write $SHM/own 10 mark pid; rm $SHM/own; done"
	await test -s pid
	for n in {1..20}; do
		hog write "$SHM/$n" 10
	done
	await_polls 2
	touch finish
	finish
	[[ $status == 0 && ! -s log ]]
}

@test "a job that leaves many closed files in tmpfs is stopped at its cap" {
	hw exec --mem 64M -- sh -c "for n in \$(seq 30); do hog write $SHM/\$n 10 sleep 50; done"
	[[ $status == 137 && $stderr == *"in shmem), past its cap"*"delete its files"* ]]
}

@test "a stopped job that has deleted its files is not told to delete them" {
	hw exec --mem 64M -- sh -c "trap 'rm $SHM/file' TERM; hog write $SHM/file 100 hang"
	((status == 137))
	# On a busy machine the job can be killed before its trap has run, and then the advice is right.
	[[ $stderr != *"delete its files"* || -e $SHM/file ]]
}

rewrites_lazy_pages() {
	hw exec --mem 200M -- hog count count lazy-parts 12 50 rewrite-slowly 600 hang
	[[ $status == 137 && $stderr == *"past its cap of 200 MiB"* ]]
	(($(touched_mib) >= 140 && $(touched_mib) < 280))
}

@test "lazily freed pages count again when they are written" {
	with_each_sensor rewrites_lazy_pages
}

@test "without root too, lazily freed pages count again when they are written" {
	share_programs
	run "${UNPRIVILEGED[@]}" highwater exec --mem 200M -- hog count count lazy-parts 12 50 rewrite-slowly 600 hang
	((status == 137 && $(touched_mib) >= 140 && $(touched_mib) < 350))
}

@test "a figure that has fallen back to RSS is not exact, and stops a job only if it is certain" {
	share_programs
	"${UNPRIVILEGED[@]}" highwater exec --mem 100M --record trace -- hog undumpable touch 60 fork 2 read sleep 300
	# The three processes' RSS adds up to 180 MiB.
	trace_has 'all(.exact != true or (.usage_bytes // 0 | mib < 70)) and (did("finish")[0].usage_bytes | mib < 70)'

	run "${UNPRIVILEGED[@]}" highwater exec --mem 100M --record trace -- hog undumpable fork 2 ramp 200 1 hang
	((status == 137))
	trace_has 'any(.lower_bound) and all((.exact and .lower_bound) | not)'
}
