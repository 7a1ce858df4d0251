# shellcheck shell=bash disable=SC2154 # bats sets status
# Compares jobs that run alone with the same jobs in a budget that forces many pauses.

# kind NAME: the shell script on stdin is one kind of job
kind() {
	mkdir -p kinds
	cat >"kinds/$1"
}

# same_when_paused BUDGET COPIES
same_when_paused() {
	local name copy copies

	mapfile -t copies < <(seq "$2")
	mkdir alone
	for name in kinds/*; do
		highwater exec --sensor "$SENSOR" --budget 2G -- sh "$name" </dev/null >"alone/${name##*/}" 2>/dev/null && status=0 || status=$?
		echo "$name $status" >>statuses
		[[ -s alone/${name##*/} ]]
	done

	# Each job's own status goes into its output, so that a failing one is published too.
	hw run -j 6 --budget "$1" --stop-on budget --output 'paused/{1/}.{2}' -c \
		'sh {1} 2>/dev/null; echo "status $?"' ::: kinds/* ::: "${copies[@]}"
	((status == 0))
	summary_is ".parks >= $(wc -l <statuses)"

	while read -r name status; do
		for ((copy = 1; copy <= $2; copy++)); do
			diff <(cat "alone/${name##*/}" && echo "status $status") "paused/${name##*/}.$copy"
		done
	done <statuses
}
