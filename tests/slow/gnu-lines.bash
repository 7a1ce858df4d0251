# shellcheck shell=bash disable=SC2154 # helpers.bash sets ROOT and WORK
# Runs the lines of gnu-lines.txt with GNU parallel and with highwater, and compares what they do.

prepare_files() {
	mkdir data
	printf '%s\n' A B C >abc
	printf '%s\n' D E F >def
	printf 'f1\tf2\nA\tB b\nC\tD\n' >table.tsv
	printf 'echo one\n\necho two | wc -c\n' >commands
	seq 3 >data/a.txt
	seq 5 >'data/b c.txt'
}

# run_line theirs|ours LINE: leaves the files, stdout and status in the folder of that name
run_line() {
	local path=$PATH

	[[ $1 == theirs ]] || path=$WORK/link:$PATH
	rm -rf "$1"
	cp -r prepared work
	HOME=$WORK/home TMPDIR=$WORK/tmp PATH=$path timeout "$PATIENCE_S" env -C work bash -c "$2"$'\nexit' \
		</dev/null >stdout 2>"$1.log" 3>&- && echo 0 >status || echo $? >status
	mv stdout status work
	mv work "$1"
}

is_same() {
	run_line theirs "$1"
	run_line ours "$1"
	diff -r theirs ours
}

is_refused() {
	run_line ours "${1#* }"
	[[ $(<ours/status) == 255 && ! -s ours/stdout ]] && grep -qF -- "${1%% *}" ours.log
}

# Sets $same and $refused.
compare_lines() {
	local line failed=0

	mkdir -p prepared link tmp home/.parallel
	touch home/.parallel/will-cite
	ln -s "$ROOT/build/highwater" link/parallel
	(cd prepared && prepare_files)
	same=0 refused=0
	while read -r line; do
		if [[ $line == '!'* ]] && is_refused "${line#!}"; then
			((++refused))
		elif [[ $line != '!'* ]] && is_same "$line"; then
			((++same))
		else
			echo "differs: $line" && cat ours.log && failed=1
		fi
	done < <(grep -vE '^(#|$)' "$ROOT/tests/slow/gnu-lines.txt")
	[[ $failed == 0 && -z $(find tmp -name 'highwater-*') ]]
}
