# shellcheck shell=bash
# What the benchmarks share. Sourcing this puts the programs on PATH, and enters a scratch folder.
# Each figure is a file there, with a line for each run. Tables are printed as Markdown.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PATH=$root/build:$root/build/workloads:$PATH:/usr/sbin
export LC_ALL=C
unset SUDO_UID
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$work"' EXIT
cd "$work" || exit
exec </dev/null

# calculate FORMAT EXPRESSION
calculate() {
	awk "BEGIN { printf \"$1\\n\", ($2) }"
}

# percentile PERCENT FILE
percentile() {
	sort -g "$2" | awk -v p="$1" '{ v[NR] = $1 } END { at = int((NR * p + 99) / 100); print v[at ? at : 1] }'
}

median() {
	percentile 50 "$1"
}

# spread DECIMALS FILE: the median, and the minimum and maximum
spread() {
	printf "%.$1f (%.$1f to %.$1f)" "$(median "$2")" "$(percentile 0 "$2")" "$(percentile 100 "$2")"
}

# ratios FILE-A FILE-B: A over B, for each run. Those ran back to back, so drift cancels out.
ratios() {
	paste "$1" "$2" | awk '{ print $1 / $2 }'
}

# timed FILE COMMAND...: adds its seconds to the file
timed() {
	local began=${EPOCHREALTIME/./}

	"${@:2}" >/dev/null || return
	calculate %.6f "$((${EPOCHREALTIME/./} - began)) / 1e6" >>"$1"
}

# The CPU time of a process's main thread so far.
cpu_ns() {
	cut -d ' ' -f 1 "/proc/$1/schedstat"
}

count_wakeups() {
	cat /proc/"$1"/task/*/status | awk '/^voluntary_ctxt/ { sum += $2 } END { print sum }'
}

# wakeups_per_s PID SECONDS: of all its threads, measured after it has settled
wakeups_per_s() {
	local before

	sleep 2
	before=$(count_wakeups "$1")
	sleep "$2"
	calculate %.2f "($(count_wakeups "$1") - $before) / $2"
}

resident_mib() {
	awk '/^VmRSS/ { printf "%.1f\n", $2 / 1024 }' "/proc/$1/status"
}

# await COMMAND...: repeats the command until it succeeds, for at most a minute
await() {
	local deadline=$((SECONDS + 60))

	until "$@"; do
		((SECONDS < deadline)) || { echo "never came true: $*" >&2 && return 1; }
		sleep 0.02
	done
}

has_lines() {
	[[ -e $2 ]] && (($(wc -l <"$2") >= $1))
}

row() {
	printf '| %s ' "$@"
	echo '|'
}

# table TITLE HEADING...
table() {
	printf '\n%s\n\n' "$1"
	row "${@:2}"
	printf '|---%.0s' "${@:2}"
	echo '|'
}

# target TEXT FIGURE <=|>= BOUND
target() {
	local verdict=met bound="at most"

	[[ $3 == '<=' ]] || bound="at least"
	(($(calculate %d "$2 $3 $4"))) || verdict=missed
	row "$1" "$bound $4" "$(calculate %.4g "$2")" "$verdict"
}

targets() {
	table "Targets:" Measure Target Measured Verdict
}
