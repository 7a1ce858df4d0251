# shellcheck shell=bash disable=SC2154 # helpers.bash sets ROOT and WORK
# Runs the ```sh blocks of a page, in order, in a folder that has the files which they name.
# A word after `sh` says that a block needs more:
#
#   guest      highwaterd, or cgroup v2: tests/guest runs it
#   cluster    a scheduler
#   host       it builds, installs or enables something

# blocks_of PAGE [MARK]
blocks_of() {
	awk -v "opening=\`\`\`sh${2:+ $2}" '/^```/ { inside = $0 == opening; next } inside' "$1"
}

prepare_examples() {
	mkdir logs data
	seq 3000 -1 1 | tee logs/a.txt logs/b.txt data/a.txt big.txt >archive.tar
	printf '%s\n' logs/*.txt | tee files.txt >items.txt
	echo 'wc -l big.txt' >commands.txt
	printf 'all:\n\t@true\n' >Makefile
	echo '{"name": "a", "step_ms": 2000, "bytes": [1000000, 5000000]}' >jobs.jsonl
	highwater run --quiet --sensor poll --record trace.gz -- sh -c 'sleep 0.1' ::: a b
}

# The tests are root already, and sudo would lose PATH.
sudo() {
	if [[ $1 == -* ]]; then command sudo "$@"; else "$@"; fi
}

# run_examples PAGE [MARK]
run_examples() {
	local folder=$WORK/${1##*/}.${2:-plain}

	blocks_of "$@" >"$folder.sh"
	[[ -s $folder.sh ]] || return 0
	if [[ -z ${IN_GUEST:-} ]] && grep -E '\b(highwaterd|systemctl|apt|apt-get|dpkg|sbatch|qsub)\b' "$folder.sh"; then
		echo "$1: mark that block" && return 1
	fi

	cp -a prepared "$folder"
	ln -s "$ROOT/build" "$folder/build"
	export -f sudo
	# timeout makes a process group, which has whatever a failed example has left behind.
	timeout "$PATIENCE_S" env -C "$folder" bash -exo pipefail "$folder.sh" </dev/null >"$folder.log" 2>&1 3>&- &
	wait $! && return
	kill -KILL -- -$! 2>/dev/null
	echo "$1:" && tail -n 5 "$folder.log" && false
}

# run_all_examples [MARK]
run_all_examples() {
	local page failed=0

	mkdir prepared
	(cd prepared && prepare_examples)
	for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
		run_examples "$page" "$@" || failed=1
	done
	return "$failed"
}
