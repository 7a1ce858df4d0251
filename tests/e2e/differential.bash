# shellcheck shell=bash disable=SC2154,SC2016 # bats sets status
# Compares jobs that run alone with the same jobs when they have to wait for room.

# Each job's own status goes into its output, so that a failing one is published too.
JOB='sh kinds/{1} 2>/dev/null; echo "status $?"'

# kind NAME: the shell script on stdin is one kind of job
kind() {
	mkdir -p kinds
	cat >"kinds/$1"
}

# brake_once BUDGET-MIB KIND: an older job leaves 20 MiB, until this one has been paused or stopped
brake_once() {
	rm -f trace old finish
	start run -j 2 --budget "$1M" --stop-on budget --output "braked/$2.{#}" ::: \
		"hog touch $(($1 - 20)) mark old await finish" "hog await old; ${JOB/\{1\}/$2}"
	await grep -qsE '"do":"(pause|stop)".*"job":2' trace
	touch finish
	finish
	((status == 0))
	diff "alone/$2" "braked/$2.2"
}

# same_when_paused BUDGET-MIB COPIES
same_when_paused() {
	local names name copy

	mapfile -t names < <(ls kinds)
	hw run -j 2 --budget 2G --output 'alone/{1}' -c "$JOB" ::: "${names[@]}"
	((status == 0))
	summary_is '.parks == 0 and .stops == 0'

	for name in "${names[@]}"; do
		has_lines 2 "alone/$name"
		brake_once "$1" "$name"
	done

	# shellcheck disable=SC2046
	hw run -j 6 --budget "$1M" --stop-on budget --output 'crowded/{1}.{2}' -c "$JOB" ::: "${names[@]}" ::: $(seq "$2")
	((status == 0))
	summary_is '.parks > 0'
	for name in "${names[@]}"; do
		for ((copy = 1; copy <= $2; copy++)); do
			diff "alone/$name" "crowded/$name.$copy"
		done
	done
}
