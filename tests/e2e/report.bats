#!/usr/bin/env bats
# highwater report, on the state of real runs.
# shellcheck disable=SC2154,SC2016

load helpers

# reports JQ-CONDITION
reports() {
	highwater report --json >json
	jq -e "def mib: . / $MIB; def cause(c): .findings[] | select(.cause == c); $1" json >/dev/null
}

report_is() {
	reports "$1" || { cat json && false; }
}

# says PATTERN: both the text and the page do
says() {
	highwater report --html page
	highwater report | grep -E -- "$1"
	grep -qE -- "$1" page
}

@test "a report names a low -j first, and simulates the number of CPUs" {
	highwater run --quiet -j 1 -- hog sleep ::: 100 100 100 100 100 100
	report_is '.state == "finished" and .totals.done == 6 and .findings[0].cause == "jobs" and .findings[0].flag == "-j"'
	report_is '.runs[0].cpus as $cpus | any(.what_if[]; .change == "jobs" and .value == $cpus)'
	says "-j 1 is below the $(nproc) usable CPUs"
}

@test "a report names a needlessly small cap first, whether it cost time or results" {
	hw run -j 2 --budget 1G --mem 20M --grow 4 -- hog sleep 100 touch ::: 30 30 30 30 30 30
	report_is '.findings[0].cause == "cap" and .findings[0].flag == "--mem" and any(.what_if[]; .change == "no_cap")'
	report_is ".totals | [.stops, .done, .peak_bytes] == $(jq -c '[.stops, .done, .peak_bytes]' summary) and .lost_cpu_s > 0"
	says "cap of 20 MiB is far below a job's share of 512 MiB. It stopped 6 attempts"
	grep -q "class='stopped'.*<title>30: " page

	hw run -j 1 --budget 1G --mem 20M -- hog sleep 100 touch ::: 30 1 1
	report_is '.totals.failed == 1 and .findings[0].cause == "cap" and .findings[0].lost_jobs == 1'
}

@test "a report blames the budget, or the --mem that is reserved from it" {
	hw run -j 4 --budget 150M --mem 100M -- hog sleep ::: 100 100 100 100 100 100 100 100
	report_is '.findings[0].cause == "budget" and .findings[0].flag == "--mem" and .few_running.budget > 0'
}

@test "a report shows the stops and pauses at the budget" {
	hw run -j 2 --budget 100M -c 'hog touch 30 mark {} await a await b touch 50' ::: a b
	report_is '.totals.done == 2 and cause("stops").flag == "--budget"'
	says 'stops? for memory lost'
	grep -q "<rect class='paused'" page
}

@test "a report compares the items after a split with the others" {
	hw run -j 1 -n 2 --mem 40M -- sh -c 'hog touch $(($1 + ${2:-0}))' - ::: 1 1 25 25
	report_is '.item_s.after_split > 0 and .item_s.others > 0 and cause("splits").flag == "--mem"'
	report_is '.time_correlation.item_count != null'
}

@test "a job's time is set against the size of the files that it names" {
	for size in 1 100 200 300; do truncate -s "$size" "in-$size"; done
	hw run -j 4 -c 'hog sleep $(stat -c %s {})' ::: in-*
	[[ $(sqlite3 .highwater/*.db 'SELECT input_bytes FROM attempts ORDER BY 1' | xargs) == "1 100 200 300" ]]
	report_is '.time_correlation | .input_size != null and .item_count == null'
}

@test "a running batch says so, and shows what has held it so far" {
	set_pressure 50
	start run -j 2 -- true ::: a b c
	await logged holding
	await reports '.findings[0].cause == "pressure"'
	report_is '.state == "running" and .totals.unfinished == 3 and .few_running.pressure > 0'
	says 'still running'
	grep -q "<rect class='pressure'" page
}

@test "an interrupted or killed batch says so, and its report includes the runs that resume it" {
	touch a
	for signal in TERM KILL; do
		start run -j 1 -- hog mark pid await ::: a b c
		await has_lines 2 pid
		await reports '.totals.done == 1'
		kill "-$signal" "$runner"
		finish
		await reports '.state == "interrupted"'
		report_is '.totals.done == 1 and .totals.unfinished == 2 and (.runs | length) == 1'
		says '--resume runs the rest'
		rm pid
	done

	touch b c
	hw run --resume -- hog mark pid await ::: a b c
	report_is '.state == "finished" and .totals.jobs == 3 and .totals.done == 3 and [.runs[].state] == ["interrupted", "finished"]'
}

@test "a report reads the shards together, and says if one has not started" {
	for shard in 1 3; do hw run --shard $shard/3 true ::: {1..30}; done
	report_is '.state == "partial" and .totals.done < 30'
	says 'Only 2 of its 3 shards have started'
	hw run --shard 2/3 true ::: {1..30}
	report_is '.state == "finished" and .totals.done == 30 and [.runs[].shard] == [1, 2, 3]'
	report_is '.totals.wall_s == ([.runs[].wall_s] | max)'
}

@test "a report is of the last command, unless a key picks another" {
	hw run echo ::: a
	hw run true ::: a b
	report_is '.command == "true {}" and [.other_commands[].command] == ["echo {}"]'
	[[ $(highwater report "$(jq -r '.other_commands[0].key[:6]' json)") == 'echo {}'* ]]
}

@test "hostile names stay text in every form of the report" {
	names=('<script>alert(1)</script>' "\"'><img src=x>&amp;" $'two\nlines\e[31m' $'cut \xe2\x82')
	hw run -- true "${names[@]}" {} ::: "${names[@]}"
	highwater report --html page
	highwater report >text
	report_is '.command | contains("two\\x0alines\\x1b[31m cut \\xe2\\x82")'

	iconv -f utf-8 -t utf-8 page text >/dev/null
	run -1 grep -a $'\e\|^lines' page text
	run -1 grep -E '<script|<img|&amp;|(href|url\()' page
	grep -qF '<td>&#60;script&#62;alert(1)' page
	grep -qF '<title>&#34;&#39;&#62;&#60;img src=x&#62;&#38;amp;: ' page
}

@test "a report of an empty state says so, and bad input is named" {
	run --separate-stderr highwater report
	refused 255 '--state: cannot read .highwater: No such'
	mkdir .highwater
	report_is '.state == "empty" and .runs == []'
	says 'This state folder holds no run'

	hw run true ::: a
	run --separate-stderr highwater report --html missing/page
	refused 255 '--html: cannot write missing/page'
	run --separate-stderr highwater report nothing
	refused 255 "no journal .* 'nothing'"
	sqlite3 .highwater/*.db "UPDATE runs SET settings = '{}'"
	run --separate-stderr highwater report
	refused 255 'the journal .* is damaged'
}

@test "a report needs no right to write, and opens a journal of each format version" {
	share_programs
	for version in 1 2 3; do
		cp -r "$ROOT/tests/fixtures/state-v$version" .
		[[ $("${UNPRIVILEGED[@]}" highwater report --state "state-v$version") == *"2 jobs: 2 done"* ]]
	done
}
